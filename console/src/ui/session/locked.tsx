import { useEffect, useState } from "preact/hooks";
import { sessionPath } from "../../api/client";
import { follow } from "../../api/follow";
import type { LockedSession, PendingApproval } from "../../api/types";
import { fieldsOf } from "../../log/fields";
import { type Loaded, useApi } from "../../state/load";
import { useRights } from "../../state/rights";
import { Empty, Failure } from "../kit/notice";
import { ApprovalView } from "../turn/approval";
import { Title } from "./header";
import { SessionContext } from "./post";

/** Another user's private session. An approver also gets the calls that wait. */
export function LockedPage({ session }: { session: LockedSession }) {
  const approver = useRights(session.id)?.approve === true;
  const { value: calls = [], error } = usePendingCalls(session.id, approver && session.phase === "AwaitingApproval");
  return (
    <SessionContext.Provider value={session.id}>
      <main class="page">
        <header class="bar session-bar">
          <Title session={session} />
        </header>
        <div class="scroll">
          <div class="thread locked">
            <Empty title="This session is private" icon="lock">
              <p>
                It belongs to <bdi>{session.owner}</bdi>, who can share it with you.
              </p>
              {approver && <p>As an approver you see each call that waits for a decision, and nothing else.</p>}
            </Empty>
            {calls.map(({ id, tool, input, deadline }) => (
              <ApprovalView key={id} call={{ name: tool, input: fieldsOf(input) }} approval={{ id, tool, deadline }} />
            ))}
            {error && <Failure error={error} />}
          </div>
        </div>
        <p class="unseen" role="status">
          {calls[0] && `A call to ${calls[0].tool} needs approval.`}
        </p>
      </main>
    </SessionContext.Provider>
  );
}

/** It polls, because a locked session does not show when one call has taken the place of another. */
function usePendingCalls(id: string, waiting: boolean): Loaded<PendingApproval[]> {
  const api = useApi();
  const [state, setState] = useState<Loaded<PendingApproval[]>>({});
  useEffect(() => {
    if (!waiting) return setState({});
    return follow({
      poll: async (signal) => setState({ value: (await api.get<{ data: PendingApproval[] }>(sessionPath(id, "approvals"), signal)).data }),
      failed: (error) => setState(({ value }) => ({ value, error })),
    });
  }, [api, id, waiting]);
  return state;
}
