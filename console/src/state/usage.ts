// The ledger's records, added up for the usage page.

import type { UsageRecord } from "../api/types";

export type Grouping = "user" | "agent_id" | "model";
export type Measure = "cost" | "tokens";

export interface Totals {
  cost: number;
  tokens: number;
  calls: number;
}

export interface Group extends Totals {
  name: string;
  /** The measure on each day of the range. */
  daily: number[];
}

const dayMs = 86_400_000;
/** More colours than this cannot be told apart. */
const maxSeries = 6;

export const unknownAuthor = "(unknown author)";

/** The dates in UTC of the last days, with today last. */
export function lastDays(count: number, now: number): string[] {
  return Array.from({ length: count }, (_, at) => new Date(now - (count - 1 - at) * dayMs).toISOString().slice(0, 10));
}

/** The groups that spent anything on these days, largest first. */
export function groupsOf(records: UsageRecord[], days: string[], by: Grouping, measure: Measure): Group[] {
  const groups = new Map<string, Group>();
  for (const { usage, ...record } of records) {
    const day = days.indexOf(record.day);
    if (day < 0) continue;
    const name = record[by] || (by === "user" ? unknownAuthor : "(unknown)");
    const spent = { cost: Number(usage.cost), tokens: usage.total_tokens, calls: usage.model_calls };
    const added = { name, ...spent, daily: days.map((_, at) => (at === day ? spent[measure] : 0)) };
    groups.set(name, sum(name, [added, groups.get(name) ?? []].flat()));
  }
  return [...groups.values()].sort((a, b) => b[measure] - a[measure] || a.name.localeCompare(b.name));
}

export function sum(name: string, groups: Group[]): Group {
  const total = (value: (group: Group) => number) => groups.reduce((sofar, group) => sofar + value(group), 0);
  return {
    name,
    cost: total(({ cost }) => cost),
    tokens: total(({ tokens }) => tokens),
    calls: total(({ calls }) => calls),
    daily: groups[0]?.daily.map((_, at) => total(({ daily }) => daily[at] ?? 0)) ?? [],
  };
}

/** What the chart draws: the largest groups, and the rest as one. */
export function seriesOf(groups: Group[]): Group[] {
  if (groups.length <= maxSeries) return groups;
  const rest = groups.slice(maxSeries - 1);
  return [...groups.slice(0, maxSeries - 1), sum(`${rest.length} others`, rest)];
}
