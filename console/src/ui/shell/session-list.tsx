import { useEffect, useState } from "preact/hooks";
import { isLocked, type ListedSession } from "../../api/types";
import type { Loaded } from "../../state/load";
import { useMe } from "../../state/me";
import { href } from "../../state/route";
import { lastActive } from "../../state/sessions";
import { age, cost, moment, tokens } from "../../text/format";
import { Icon } from "../kit/icon";
import { Empty, Failure, Waiting } from "../kit/notice";
import { Owner, visibilityOf } from "../kit/owner";
import { usePaged } from "../kit/paged";
import { Phase, phaseOf } from "../kit/phase";

/** The tags that say how a session's providers stand. The row shows them, and the filter finds them. */
function troublesOf(session: ListedSession): { text: string; bad?: boolean }[] {
  if (isLocked(session)) return [];
  return [
    ...(session.provider?.fallback ? [{ text: "Fallback" }] : []),
    ...(session.breaker === "Open" ? [{ text: "Breaker open", bad: true }] : []),
  ];
}

function matches(session: ListedSession, user: string, filter: string): boolean {
  const binding = isLocked(session) ? ["locked"] : [session.agent_id, session.provider?.name];
  const tags = [phaseOf(session), ...troublesOf(session).map(({ text }) => text), visibilityOf(session, user)];
  const words = [session.id, session.owner, ...binding, ...tags].join(" ").toLowerCase();
  return filter.split(" ").every((word) => words.includes(word));
}

export function SessionList({ sessions: { value: all, error }, current }: { sessions: Loaded<ListedSession[]>; current?: string }) {
  const [filter, setFilter] = useState("");
  const { user } = useMe();
  const found = (filter ? all?.filter((session) => matches(session, user, filter.toLowerCase())) : all) ?? [];
  const [shown, more] = usePaged(found.length, 100, "sessions");
  const now = useMinute();
  return (
    <>
      <div class="tools">
        <input
          type="search"
          aria-label="Filter sessions"
          placeholder="Filter"
          value={filter}
          onInput={(event) => setFilter(event.currentTarget.value)}
        />
        <a class="button" href={href({ new: "" })} aria-label="New session">
          <Icon name="plus" />
          New
        </a>
      </div>
      <div class="scroll">
        {!all && (error ? <Failure error={error} /> : <Waiting>Loading sessions…</Waiting>)}
        {all?.length === 0 && (
          <Empty title="No sessions yet">
            <p>Start one with New. Those made with kubectl appear here too.</p>
          </Empty>
        )}
        {!!all?.length && found.length === 0 && <Empty title="No session matches" />}
        <ul class="sessions">
          {found.slice(0, shown).map((session) => (
            <li key={session.id}>
              <Row session={session} current={session.id === current} now={now} />
            </li>
          ))}
        </ul>
        {more}
      </div>
    </>
  );
}

function Row({ session, current, now }: { session: ListedSession; current: boolean; now: number }) {
  const open = isLocked(session) ? undefined : session;
  const { usage } = session;
  return (
    <a class="session" href={href({ session: session.id })} aria-current={current ? "page" : undefined}>
      <span class="line">
        <strong>{session.id}</strong>
        {open && (
          <time dateTime={lastActive(open)} title={moment(lastActive(open))}>
            {age(lastActive(open), now)}
          </time>
        )}
      </span>
      <span class="line">
        <span class="who">{open ? [open.agent_id, open.provider?.name].filter(Boolean).join(" · ") : tokens(usage.total_tokens)}</span>
        {Number(usage.cost) > 0 && <span>cost {cost(usage.cost)}</span>}
      </span>
      <span class="tags">
        <Phase session={session} />
        {troublesOf(session).map(({ text, bad }) => (
          <span key={text} class={bad ? "tag bad" : "tag"}>
            {text}
          </span>
        ))}
        <Owner session={session} />
      </span>
    </a>
  );
}

function useMinute(): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 60_000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}
