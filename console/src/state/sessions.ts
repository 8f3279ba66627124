import { useEffect, useState } from "preact/hooks";
import { type Api, type ApiError, sessionPath } from "../api/client";
import { follow } from "../api/follow";
import { isLocked, type ListedSession, type Session } from "../api/types";
import { type Loaded, throttled, usePolled } from "./load";

/** A locked session counts only for an approver. */
export const waits = (session: ListedSession): boolean =>
  isLocked(session) ? session.awaits_caller === true : session.pending_approvals.length > 0;

export const lastActive = (session: Session): string => session.last_active_at ?? session.created_at;

function sorted(sessions: Iterable<ListedSession>, user: string): ListedSession[] {
  const keyed = Array.from(sessions, (session) => ({
    session,
    group: session.owner === user ? 0 : !isLocked(session) || waits(session) ? 1 : 2,
    rank: waits(session) || session.phase === "AwaitingApproval" ? 0 : session.phase === "Running" ? 1 : 2,
    time: isLocked(session) ? 0 : Date.parse(lastActive(session)),
  }));
  return keyed
    .sort((a, b) => a.group - b.group || a.rank - b.rank || b.time - a.time || (a.session.id < b.session.id ? -1 : 1))
    .map(({ session }) => session);
}

/**
 * The namespace's sessions as they change: the user's own, then the others that they may open or decide on, and then the rest.
 * Each group has first those that wait for approval, then those that run, and then the latest.
 */
export function useSessions(api: Api, user: string): Loaded<ListedSession[]> {
  const [state, setState] = useState<Loaded<ListedSession[]>>({});
  useEffect(() => {
    let byId: Map<string, ListedSession> | undefined;
    let error: ApiError | undefined;
    const show = throttled(100, () => setState({ value: byId && sorted(byId.values(), user), error }));
    function take({ data }: { data: ListedSession[] }) {
      byId = new Map(data.map((session) => [session.id, session]));
      error = undefined;
      show();
    }
    return follow({
      async stream(signal) {
        for await (const batch of api.events("sessions?watch=true", signal)) {
          for (const { event, data } of batch) {
            const body = JSON.parse(data);
            if (event === "sessions") take(body);
            if (event === "session") byId?.set(body.id, body);
            if (event === "deleted") byId?.delete(body.id);
            show();
          }
        }
      },
      poll: async (signal) => take(await api.get("sessions", signal)),
      failed(failure) {
        error = failure;
        if (!failure.passing) byId = undefined;
        show();
      },
    });
  }, [api, user]);
  return state;
}

/** One session. If the list lacks it, it is asked for by name: a user may have rights to that one alone. */
export function useSession(api: Api, id: string, list: Loaded<ListedSession[]>): Loaded<ListedSession> {
  const listed = list.value?.find((session) => session.id === id);
  const own = usePolled<ListedSession>(api, listed ? undefined : sessionPath(id));
  return listed ? { value: listed } : own;
}
