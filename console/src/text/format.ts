const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function count(n: number, noun: string, plural = `${noun}s`): string {
  return `${n.toLocaleString("en")} ${n === 1 ? noun : plural}`;
}

export const tokens = (n: number): string => `${compact.format(n)} tokens`;

/** Prices have no currency, so a cost has none. */
export function cost(decimal: string): string {
  const amount = Number(decimal);
  return amount > 0 && amount < 0.01 ? amount.toLocaleString("en", { maximumSignificantDigits: 2 }) : amount.toFixed(2);
}

export function bytes(n: number): string {
  const power = Math.min(Math.floor(Math.log2(n || 1) / 10), 4);
  return `${Number((n / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(ms: number): string {
  const seconds = Math.max(ms, 0) / 1000;
  if (seconds < 60) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

/** A wait, to the second. */
export function delay(ms: number): string {
  const seconds = Math.ceil(ms / 1000);
  return [seconds >= 60 && `${Math.floor(seconds / 60)}m`, seconds % 60 > 0 && `${seconds % 60}s`].filter(Boolean).join(" ");
}

export function age(time: string, now: number): string {
  const ms = now - Date.parse(time);
  return ms < 60_000 ? "now" : duration(ms);
}

export const moment = (time: string): string => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** A moment that names the browser's time zone, for where another zone is shown beside it. */
export const zonedMoment = (time: string): string =>
  new Date(time).toLocaleString(undefined, {
    year: "numeric",
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
    timeZoneName: "short",
  });

/** A cost or a number of tokens, in full. */
export const figure = (n: number, measure: "cost" | "tokens"): string => (measure === "cost" ? cost(String(n)) : n.toLocaleString("en"));

/** Takes a date such as 2026-01-31. */
export const calendarDay = (date: string): string =>
  new Date(date).toLocaleDateString(undefined, { day: "numeric", month: "short", timeZone: "UTC" });
