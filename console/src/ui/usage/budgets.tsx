import type { Amount, Budget } from "../../api/types";
import { useMe } from "../../state/me";
import { type Measure, unknownAuthor } from "../../state/usage";
import { figure, moment } from "../../text/format";
import { usePaged } from "../kit/paged";

/** The part of a limit from which a budget is shown as nearly spent. The alert on the manager's metrics has the same. */
const nearlySpent = 0.8;

const periods = { Day: "Daily", Week: "Weekly", Month: "Monthly" };
const scopes = { Namespace: "for the namespace", User: "for each user", Agent: "for each Agent" };

export function BudgetView({ budget }: { budget: Budget }) {
  const { user } = useMe();
  const { id, per, period, agents, limit, spent, left, resets_at, problem } = budget;
  const own = (name: string) => Number(per === "User" && name === user);
  const accounts = budget.accounts?.toSorted((a, b) => own(b.name) - own(a.name)) ?? [];
  const [shown, more] = usePaged(accounts.length, 5, per === "User" ? "users" : "Agents");
  return (
    <li class="budget">
      <header>
        <h3>{id}</h3>
        <p class="hint">
          {periods[period]}, {scopes[per]}
          {agents && `, with ${agents.join(", ")}`}
        </p>
        {resets_at && <p class="hint">Resets {moment(resets_at)}</p>}
      </header>
      {problem && <p class="bad">{problem}</p>}
      {!resets_at && !problem && <p class="hint">The manager has not counted this budget yet.</p>}
      {resets_at && accounts.length === 0 && <Meters label={id} limit={limit} spent={spent} left={left} />}
      {accounts.slice(0, shown).map(({ name, spent, left }) => (
        <div key={name}>
          <bdi>{name || unknownAuthor}</bdi>
          <Meters label={`${id}, ${name || unknownAuthor}`} limit={limit} spent={spent} left={left} />
        </div>
      ))}
      {more}
    </li>
  );
}

function Meters({ label, limit, spent, left }: { label: string; limit: Amount; spent: Amount; left: Amount }) {
  const capped = (["cost", "tokens"] satisfies Measure[]).filter((measure) => limit[measure] !== undefined);
  return capped.map((measure) => {
    const [cap = 0, used = 0, rest = 0] = [limit, spent, left].map((amount) => Number(amount[measure] ?? 0));
    const state = rest === 0 ? "used-up" : used >= nearlySpent * cap ? "nearly" : "";
    return (
      <div key={measure} class={`allowance ${state}`}>
        <meter aria-label={`${label}: ${measure} spent`} value={cap ? used / cap : 1} />
        <span>
          {measure === "cost" ? "Cost" : "Tokens"}: {figure(used, measure)} of {figure(cap, measure)} spent
        </span>
        <strong>{rest === 0 ? "Nothing" : figure(rest, measure)} left</strong>
      </div>
    );
  });
}
