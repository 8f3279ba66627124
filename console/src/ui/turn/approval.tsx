import { useContext, useMemo, useState } from "preact/hooks";
import type { Approval } from "../../api/types";
import { textOf } from "../../log/fields";
import type { Call } from "../../log/model";
import { stored, useCell } from "../../state/cell";
import { useApi } from "../../state/load";
import { fieldDirection } from "../../text/direction";
import { moment } from "../../text/format";
import { revealed } from "../../text/safe";
import { Icon } from "../kit/icon";
import { focusPrompt } from "../kit/prompt";
import { Exact } from "../kit/text";
import { SessionContext, usePost } from "../session/post";
import { Input } from "./call";

/** A call that waits. It never takes the focus, so that a key meant for the prompt cannot approve it. */
export function ApprovalView({ call, approval }: { call: Pick<Call, "name" | "input">; approval: Approval }) {
  const [post, busy] = usePost();
  const { namespace } = useApi();
  const session = useContext(SessionContext);
  const typed = useMemo(() => stored(`reason/${namespace}/${session}/${approval.id}`, ""), [namespace, session, approval.id]);
  const reason = useCell(typed);
  const [waiting, setWaiting] = useState(false);
  const tool = approval.tool || call.name;
  const input = useMemo(
    () => (
      <>
        <Input whole fields={call.input} />
        {call.input.some((field) => revealed(field.name + textOf(field)).length > 1) && (
          <p class="bad">The input has characters that are invisible. Each is shown by its code point.</p>
        )}
      </>
    ),
    [call.input],
  );

  async function decide(decision: "Allow" | "Deny", forSession = false) {
    focusPrompt();
    const answer = await post(decision === "Allow" ? "approve the call" : "deny the call", ["approvals", approval.id], {
      decision,
      for_session: forSession,
      reason: reason || undefined,
    });
    if (answer) typed.set("");
    setWaiting(answer?.status === 202);
  }

  return (
    <section class="approval" aria-label="Approval">
      <header>
        <Icon name="shield" />
        <h3>
          Allow this call to <Exact name text={tool} />?
        </h3>
        {approval.deadline && <span class="hint">Denied if unanswered by {moment(approval.deadline)}</span>}
      </header>
      {tool !== call.name && (
        <p class="hint">
          The model called it by the alias <Exact name text={call.name} />.
        </p>
      )}
      {input}
      {waiting && (
        <p class="hint" role="status">
          Your decision is stored. The session has yet to take it.
        </p>
      )}
      <div class="actions">
        <input
          aria-label="Reason"
          placeholder="Reason (optional)"
          autocomplete="off"
          maxLength={1024}
          dir={fieldDirection(reason)}
          value={reason}
          onInput={(event) => typed.set(event.currentTarget.value)}
        />
        <button type="button" class="button" disabled={busy} onClick={() => decide("Deny")}>
          Deny
        </button>
        <button
          type="button"
          class="button"
          title="Also allow later calls in this session that have exactly this tool and input"
          disabled={busy}
          onClick={() => decide("Allow", true)}
        >
          Allow for this session
        </button>
        <button type="button" class="button primary" disabled={busy} onClick={() => decide("Allow")}>
          Approve
        </button>
      </div>
    </section>
  );
}
