import { useCallback, useMemo, useState } from "preact/hooks";
import type { Budget, UsageRecord } from "../../api/types";
import { useApi, useLoad } from "../../state/load";
import { href } from "../../state/route";
import { type Group, type Grouping, groupsOf, lastDays, type Measure, seriesOf, sum } from "../../state/usage";
import { figure } from "../../text/format";
import { Fold } from "../kit/fold";
import { IconLink } from "../kit/icon";
import { Empty, Failure, Retry, Waiting } from "../kit/notice";
import { usePaged } from "../kit/paged";
import { BudgetView } from "./budgets";
import { Chart, DailyTable } from "./chart";

const groupings: Record<Grouping, string> = { user: "User", agent_id: "Agent", model: "Model" };

export function UsagePage() {
  const [readAt, setReadAt] = useState(Date.now);
  return (
    <main class="page">
      <header class="bar session-bar usage-bar">
        <div class="title">
          <IconLink class="to-list" icon="back" label="Sessions" href={href({})} />
          <h1 tabIndex={-1}>Usage</h1>
        </div>
        <button type="button" class="button" onClick={() => setReadAt(Date.now())}>
          Refresh
        </button>
      </header>
      <div class="scroll">
        <div class="report">
          <Spending readAt={readAt} />
          <Budgets readAt={readAt} />
        </div>
      </div>
    </main>
  );
}

function Spending({ readAt }: { readAt: number }) {
  const api = useApi();
  const [range, setRange] = useState(30);
  const [by, setBy] = useState<Grouping>("user");
  const [chosen, setChosen] = useState<Measure | undefined>(undefined);
  // The days come with their records, so that a longer range is never drawn from the records of a shorter one.
  const load = useCallback(
    async (signal: AbortSignal) => {
      const days = lastDays(range, readAt);
      return { days, records: (await api.get<{ data: UsageRecord[] }>(`usage?since=${days[0]}`, signal)).data };
    },
    [api, range, readAt],
  );
  const { value, error, retry } = useLoad(load);
  const priced = value?.records.some(({ usage }) => Number(usage.cost) > 0) ?? true;
  const measure = chosen ?? (priced ? "cost" : "tokens");
  const groups = useMemo(() => (value ? groupsOf(value.records, value.days, by, measure) : []), [value, by, measure]);
  const chart = { days: value?.days ?? [], series: seriesOf(groups), measure };
  return (
    <section aria-label="Spending">
      <div class="form choices">
        <label>
          Range
          <select value={range} onChange={(event) => setRange(Number(event.currentTarget.value))}>
            {[7, 30, 90].map((days) => (
              <option key={days} value={days}>
                {days} days
              </option>
            ))}
          </select>
        </label>
        <label>
          Group by
          <select value={by} onChange={(event) => setBy(event.currentTarget.value as Grouping)}>
            {Object.entries(groupings).map(([key, label]) => (
              <option key={key} value={key}>
                {label}
              </option>
            ))}
          </select>
        </label>
        <label>
          Chart
          <select value={measure} onChange={(event) => setChosen(event.currentTarget.value as Measure)}>
            <option value="cost">Cost</option>
            <option value="tokens">Tokens</option>
          </select>
        </label>
      </div>
      {error ? (
        <Failure error={error}>
          <Retry onClick={retry} />
        </Failure>
      ) : !value ? (
        <Waiting>Loading usage…</Waiting>
      ) : groups.length === 0 ? (
        <Empty title={`Nothing was spent in the last ${value.days.length} days`} />
      ) : (
        <>
          <Chart {...chart} />
          <TotalsTable heading={groupings[by]} groups={groups} />
          <Fold class="aside" summary={`${measure === "cost" ? "Cost" : "Tokens"} by day, in UTC`}>
            <DailyTable {...chart} />
          </Fold>
        </>
      )}
    </section>
  );
}

function TotalsTable({ heading, groups }: { heading: string; groups: Group[] }) {
  const [shown, more] = usePaged(groups.length, 50, "rows");
  const row = ({ name, calls, tokens, cost }: Group) => (
    <tr key={name}>
      <th scope="row">{name}</th>
      <td>{calls.toLocaleString("en")}</td>
      <td>{figure(tokens, "tokens")}</td>
      <td>{figure(cost, "cost")}</td>
    </tr>
  );
  return (
    <section class="figures" aria-label="Totals" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {[heading, "Calls", "Tokens", "Cost"].map((label) => (
              <th key={label} scope="col">
                {label}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{groups.slice(0, shown).map(row)}</tbody>
        <tfoot>{row(sum("Total", groups))}</tfoot>
      </table>
      {more}
    </section>
  );
}

function Budgets({ readAt }: { readAt: number }) {
  const api = useApi();
  const load = useCallback(async (signal: AbortSignal) => (await api.get<{ data: Budget[] }>("budgets", signal)).data, [api]);
  const { value: budgets, error, retry } = useLoad(load, String(readAt));
  return (
    <section aria-label="Budgets">
      <h2>Budgets</h2>
      {error && (
        <Failure error={error}>
          <Retry onClick={retry} />
        </Failure>
      )}
      {!budgets && !error && <Waiting>Loading budgets…</Waiting>}
      {budgets?.length === 0 && <p class="hint">There is no AgentBudget in {api.namespace}.</p>}
      <ul class="budgets">
        {budgets?.map((budget) => (
          <BudgetView key={budget.id} budget={budget} />
        ))}
      </ul>
    </section>
  );
}
