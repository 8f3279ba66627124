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

/** Says that the session is in the bucket, or how far it is on its way back. A stall has a banner of its own. */
export function Hibernation({ session: { hibernated, waking, stalled, closed } }: { session: Session }) {
  if (stalled && !closed) return null;
  if (waking) return <Banner tone="note">{waking}</Banner>;
  if (!hibernated) return null;
  return (
    <Banner tone="note">
      This session is hibernated. Reading its files or attachments wakes it{closed ? "" : ", and so does a message"}.
    </Banner>
  );
}

/** What holds the session up, each with what the user can do about it. */
export function Banners({ session }: { session: Session }) {
  const { stalled } = session;
  if (session.closed || session.phase === "Closed") return <Banner tone="note">This session is closed, and takes no more turns.</Banner>;
  return (
    <>
      {stalled && <Stall key={stalled.reason} session={session} stalled={stalled} />}
      {session.breaker === "Open" && (
        <Banner tone="warning" action={<Command label="Reset the breaker" what="reset the breaker" route="reset-breaker" />}>
          <strong>The breaker is open.</strong> The providers stopped answering, so turns fail at once. Reset it, or switch to another
          model.
        </Banner>
      )}
      {session.suspended && (
        <Banner tone="note" action={<Command label="Resume" what="resume the session" route="resume" />}>
          This session is suspended. It runs nothing until it is resumed.
        </Banner>
      )}
      {session.switch_pending && (
        <Banner tone="note" action={<Command label="Withdraw the switch" what="withdraw the switch" route="withdraw-switch" />}>
          {describeSwitch(session)}
        </Banner>
      )}
    </>
  );
}

function Command({ label, what, route }: { label: string; what: string; route: string }) {
  const [post, busy] = usePost();
  return (
    <button type="button" class="button" disabled={busy} onClick={() => post(what, [route])}>
      {label}
    </button>
  );
}

function describeSwitch({ agent_id, requested_agent_id, providers, suspended, stalled, active_turn }: Session): string {
  const models = providers.length > 0 ? providers.join(", then ") : "all of the agent's models";
  const target = agent_id === requested_agent_id ? models : `${requested_agent_id}${providers.length > 0 ? ` on ${models}` : ""}`;
  if (suspended) return `Switching to ${target} when the session is resumed.`;
  if (stalled) return `Switching to ${target} when the stall is fixed.`;
  if (!active_turn) return `Switching to ${target}…`;
  return `Switching to ${target} when this turn ends${agent_id === requested_agent_id ? " or asks for approval" : ""}.`;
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
