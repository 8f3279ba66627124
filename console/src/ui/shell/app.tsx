import { useCallback, useEffect, useLayoutEffect, useMemo } from "preact/hooks";
import { Api } from "../../api/client";
import type { Me } from "../../api/types";
import { useCell } from "../../state/cell";
import { useHeldPrompts } from "../../state/held";
import { ApiContext, useApi, useLoad } from "../../state/load";
import { MeContext, useMe } from "../../state/me";
import { completeAddress, type Route, route, setDefaultNamespace } from "../../state/route";
import { useSessions, waits } from "../../state/sessions";
import { claimTab, token, turnDown } from "../../state/token";
import { Failure, Retry, Waiting } from "../kit/notice";
import { focusPrompt } from "../kit/prompt";
import { SessionPage } from "../session/page";
import { TriggerListPage, TriggerPage } from "../triggers/page";
import { UsagePage } from "../usage/page";
import { NewSession } from "./new-session";
import { Notices } from "./notices";
import { type Section, Sidebar, theme } from "./sidebar";
import { SignIn } from "./sign-in";

export function App() {
  const bearer = useCell(token);
  const scheme = useCell(theme);
  useLayoutEffect(() => document.documentElement.setAttribute("data-theme", scheme), [scheme]);
  return bearer ? <SignedIn key={bearer} bearer={bearer} /> : <SignIn />;
}

/** Finds out whose token it is. Nothing that the tab holds is shown or sent before that. */
async function identify(api: Api, signal: AbortSignal): Promise<Me | undefined> {
  const me = await api.get<Me>("me", signal);
  setDefaultNamespace(me.namespace);
  return claimTab(me.user) ? me : undefined;
}

function SignedIn({ bearer }: { bearer: string }) {
  const connect = useCallback((namespace: string) => new Api(bearer, namespace, () => turnDown(bearer)), [bearer]);
  const me = useLoad(useCallback((signal) => identify(connect(""), signal), [connect]));
  const namespace = useCell(route).namespace ?? me.value?.namespace ?? "";
  const api = useMemo(() => connect(namespace), [connect, namespace]);
  if (!me.value) {
    return (
      <main class="alone">
        {me.error ? (
          <Failure error={me.error}>
            <Retry onClick={me.retry} />
          </Failure>
        ) : (
          <Waiting>Connecting…</Waiting>
        )}
      </main>
    );
  }
  return (
    <ApiContext.Provider value={api}>
      <MeContext.Provider value={me.value}>
        <Shell key={namespace} connect={connect} />
      </MeContext.Provider>
    </ApiContext.Provider>
  );
}

function sectionOf({ session, usage, trigger }: Route): Section | undefined {
  if (session) return undefined;
  if (trigger !== undefined) return "Triggers";
  return usage === undefined ? undefined : "Usage";
}

function Shell({ connect }: { connect: (namespace: string) => Api }) {
  const { user } = useMe();
  const at = useCell(route);
  const { session, new: isNew, trigger } = at;
  const api = useApi();
  const sessions = useSessions(api, user);
  useHeldPrompts(connect);
  useLayoutEffect(completeAddress);
  const section = sectionOf(at);
  const place = session || trigger || section;
  const waiting = sessions.value?.filter(waits).length;
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : ""}${place ? `${place} · ` : ""}Parley`;
  }, [waiting, place]);
  return (
    <div class={session || isNew !== undefined || section ? "shell" : "shell at-list"}>
      <button type="button" class="button skip" onClick={focusPrompt}>
        {section ? `Skip to the ${section.toLowerCase()}` : "Skip to the message box"}
      </button>
      <Notices outage={sessions.error?.passing ? sessions.error : undefined} />
      <Sidebar sessions={sessions} current={session} section={section} />
      {session && <SessionPage key={session} id={session} list={sessions} />}
      {section === "Triggers" && (trigger ? <TriggerPage key={trigger} id={trigger} /> : <TriggerListPage />)}
      {section === "Usage" && <UsagePage />}
      {!session && !section && <NewSession />}
    </div>
  );
}
