import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { sessionPath } from "../../api/client";
import { useApi, useCommand } from "../../state/load";

/** The id of the session on the screen. */
export const SessionContext = createContext("");

/** True while that session has no volume, so that a read of an attachment would wake it or wait for that. */
export const InBucketContext = createContext(false);

/** Posts a command to that session. It returns the answer, or undefined when it has reported a failure. */
export type Post = (what: string, route: string[], body?: object) => Promise<Response | undefined>;

/** Returns a Post, and whether a command is on its way. */
export function usePost(): [post: Post, busy: boolean] {
  const api = useApi();
  const id = useContext(SessionContext);
  const [run, busy] = useCommand();
  return [(what, route, body = {}) => run(what, () => api.command(sessionPath(id, ...route), { body })), busy];
}
