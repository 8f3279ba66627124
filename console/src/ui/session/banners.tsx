import { useCallback } from "preact/hooks";
import { sessionPath } from "../../api/client";
import type { Session } from "../../api/types";
import { useApi, useLoad } from "../../state/load";
import { href } from "../../state/route";
import { Banner } from "../kit/notice";
import { usePost } from "./post";

/** Says which trigger made the session, if one did. */
export function Origin({ session: { trigger_id } }: { session: Session }) {
  if (!trigger_id) return null;
  return (
    <Banner tone="note">
      The trigger{" "}
      <a class="link" href={href({ trigger: trigger_id })}>
        {trigger_id}
      </a>{" "}
      made this session.
    </Banner>
  );
}

/** What holds the session up, each with what the user can do about it. */
export function Banners({ session }: { session: Session }) {
  const [post, busy] = usePost();
  const { stalled, agent_id, requested_agent_id } = session;
  const button = (label: string, what: string, route: string) => (
    <button type="button" class="button" disabled={busy} onClick={() => post(what, [route])}>
      {label}
    </button>
  );
  if (session.closed || session.phase === "Closed") return <Banner tone="note">This session is closed, and takes no more turns.</Banner>;
  return (
    <>
      {stalled && <Stall key={stalled.reason} session={session} stalled={stalled} />}
      {session.breaker === "Open" && (
        <Banner tone="warning" action={button("Reset the breaker", "reset the breaker", "reset-breaker")}>
          <strong>The breaker is open.</strong> The providers stopped answering, so turns fail at once. Reset it, or switch to another
          model.
        </Banner>
      )}
      {session.suspended && (
        <Banner tone="note" action={button("Resume", "resume the session", "resume")}>
          This session is suspended. It runs nothing until it is resumed.
        </Banner>
      )}
      {agent_id !== requested_agent_id && !stalled && (
        <Banner tone="note">
          Switching to {requested_agent_id}
          {session.active_turn ? " when this turn ends." : "…"}
        </Banner>
      )}
    </>
  );
}

/** A list has only general words for a private session's stall. The session's own route has the cause. */
function Stall({ session: { id, owner }, stalled }: { session: Session; stalled: NonNullable<Session["stalled"]> }) {
  const api = useApi();
  const load = useCallback(
    async (signal: AbortSignal) => (owner ? api.get<Session>(sessionPath(id), signal) : undefined),
    [api, id, owner],
  );
  const { reason, message } = useLoad(load).value?.stalled ?? stalled;
  return (
    <Banner tone="warning">
      <strong>Stalled: {reason}.</strong> {message}
    </Banner>
  );
}
