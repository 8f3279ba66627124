import { useMemo, useState } from "preact/hooks";
import type { Approval } from "../../api/types";
import { textOf } from "../../log/fields";
import type { Call } from "../../log/model";
import { moment } from "../../text/format";
import { revealed } from "../../text/safe";
import { Icon } from "../kit/icon";
import { focusPrompt } from "../kit/prompt";
import { Exact } from "../kit/text";
import { usePost } from "../session/post";
import { Input } from "./call";

/** A call that waits. It never takes the focus, so that a key meant for the prompt cannot approve it. */
export function ApprovalView({ call, approval }: { call: Pick<Call, "name" | "input">; approval: Approval }) {
  const [post, busy] = usePost();
  const [reason, setReason] = useState("");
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

  function decide(click: MouseEvent, decision: "Allow" | "Deny", forSession = false) {
    // The second half of a double click may land on the next call, which nobody has read.
    if (click.detail > 1) return;
    void post(decision === "Allow" ? "approve the call" : "deny the call", ["approvals", approval.id], {
      decision,
      for_session: forSession,
      reason: reason || undefined,
    });
    focusPrompt();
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
      <div class="actions">
        <input
          aria-label="Reason"
          placeholder="Reason (optional)"
          maxLength={1024}
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
        <button type="button" class="button" disabled={busy} onClick={(click) => decide(click, "Deny")}>
          Deny
        </button>
        <button
          type="button"
          class="button"
          title="Also allow later calls in this session that have exactly this tool and input"
          disabled={busy}
          onClick={(click) => decide(click, "Allow", true)}
        >
          Allow for this session
        </button>
        <button type="button" class="button primary" disabled={busy} onClick={(click) => decide(click, "Allow")}>
          Approve
        </button>
      </div>
    </section>
  );
}
