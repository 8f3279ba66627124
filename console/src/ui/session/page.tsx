import { useEffect, useLayoutEffect } from "preact/hooks";
import { isLocked, type ListedSession, type Session } from "../../api/types";
import { asking, runningTurn } from "../../log/model";
import { useCell } from "../../state/cell";
import { dismiss } from "../../state/complaint";
import { type Loaded, useApi } from "../../state/load";
import { type Followed, useLog } from "../../state/log";
import { Outbox } from "../../state/outbox";
import { href, route } from "../../state/route";
import { useSession } from "../../state/sessions";
import { FileBrowser } from "../files/browser";
import { Empty, Failure, Waiting } from "../kit/notice";
import { focusPrompt } from "../kit/prompt";
import { Banners, Hibernation, Origin } from "./banners";
import { Composer } from "./composer";
import { Conversation } from "./conversation";
import { Header } from "./header";
import { LockedPage } from "./locked";
import { InBucketContext, SessionContext } from "./post";
import { ResendContext, resend } from "./resend";

export function SessionPage({ id, list }: { id: string; list: Loaded<ListedSession[]> }) {
  const api = useApi();
  const { value: session, error } = useSession(api, id, list);
  if (session) return isLocked(session) ? <LockedPage session={session} /> : <Open key={session.created_at} session={session} />;
  const back = (
    <a class="button" href={href({})}>
      Back to the sessions
    </a>
  );
  return (
    <main class="page alone">
      {!error ? (
        <Waiting>Loading the session…</Waiting>
      ) : error.status === 404 ? (
        <Empty title="No such session">
          <p>
            There is no session {id} in {api.namespace}. It may have been deleted.
          </p>
          {back}
        </Empty>
      ) : (
        <Failure error={error}>{back}</Failure>
      )}
    </main>
  );
}

function Open({ session }: { session: Session }) {
  const api = useApi();
  const { files } = useCell(route);
  const followed = useLog(api, session);
  const outbox = Outbox.of(api, session);
  const browsing = files !== undefined;
  useLayoutEffect(() => {
    Outbox.onScreen.set(outbox);
    return () => void (Outbox.onScreen.value === outbox && Outbox.onScreen.set(undefined));
  }, [outbox]);
  // A conflict was with the state that the session had then.
  const state = [session.suspended, session.switch_pending, session.stalled?.reason].join();
  // biome-ignore lint/correctness/useExhaustiveDependencies: it is for each change of that state
  useEffect(() => () => dismiss(({ cause }) => cause?.status === 409), [state]);
  useLayoutEffect(() => void (browsing || focusPrompt()), [browsing]);
  return (
    <SessionContext.Provider value={session.id}>
      <main class={browsing ? "page with-files" : "page"}>
        <Header session={session} browsing={browsing} />
        <Origin session={session} />
        <Banners session={session} />
        <Hibernation session={session} />
        <div class="panes">
          <div class="talk">
            <ResendContext.Provider value={session.closed ? undefined : (turn) => resend(outbox, turn, followed.log.seq)}>
              <InBucketContext.Provider value={Boolean(session.hibernated || session.waking)}>
                <Conversation session={session} followed={followed} outbox={outbox} />
              </InBucketContext.Provider>
            </ResendContext.Provider>
            <Composer session={session} outbox={outbox} log={followed.log} />
          </div>
          {browsing && <FileBrowser session={session} path={files} />}
        </div>
        <p class="unseen" role="status">
          {announcement(followed)}
        </p>
      </main>
    </SessionContext.Provider>
  );
}

/** What a screen reader is told. Each delta would be too much. */
function announcement({ log, loaded }: Followed): string {
  if (!loaded) return "";
  const running = runningTurn(log);
  const [call] = asking(running?.items ?? []);
  if (call) return `A call to ${call.approval?.tool ?? call.name} needs approval.`;
  if (running?.items.at(-1)?.kind === "steer") return "The agent has the steering message.";
  if (running) return "The agent is working.";
  const result = log.entries.findLast((entry) => entry.kind === "turn")?.result;
  return result ? `Turn ${result.phase.toLowerCase()}. ${(result.message ?? result.output ?? "").slice(0, 500)}` : "";
}
