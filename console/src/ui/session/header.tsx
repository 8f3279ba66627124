import { useRef, useState } from "preact/hooks";
import { sessionPath } from "../../api/client";
import type { ListedSession, Session } from "../../api/types";
import { useApi, useCommand } from "../../state/load";
import { useRights } from "../../state/rights";
import { goIfStill, href } from "../../state/route";
import { cost, tokens } from "../../text/format";
import { Dialog } from "../kit/dialog";
import { Icon, IconLink } from "../kit/icon";
import { Owner } from "../kit/owner";
import { Phase } from "../kit/phase";
import { usePost } from "./post";
import { ShareDialog } from "./share";
import { SwitchDialog } from "./switch";

/** What everyone may see of a session. */
export function Title({ session }: { session: ListedSession }) {
  const { id, usage } = session;
  return (
    <>
      <div class="title">
        <IconLink class="to-list" icon="back" label="Sessions" href={href({})} />
        <h1 tabIndex={-1}>{id}</h1>
        <Phase session={session} />
        <Owner session={session} />
      </div>
      <p class="spent">
        {tokens(usage.total_tokens)}
        {Number(usage.cost) > 0 && ` · cost ${cost(usage.cost)}`}
      </p>
    </>
  );
}

export function Header({ session, browsing }: { session: Session; browsing: boolean }) {
  const { id, provider } = session;
  const [switching, setSwitching] = useState(false);
  const [sharing, setSharing] = useState(false);
  const rights = useRights(id);
  // A dialog has closed by the time that its command fails, so the complaint is the header's.
  const [post] = usePost();
  return (
    <header class="bar session-bar">
      <Title session={session} />
      <button
        type="button"
        class="button binding"
        title="Switch agent or model"
        disabled={session.closed}
        onClick={() => setSwitching(true)}
      >
        <Icon name="switch" />
        <span class="unseen">Switch agent or model: </span>
        <span class="agent">{session.agent_id}</span>
        {provider && <span class="model">{provider.model}</span>}
      </button>
      <a class="button" href={href({ session: id, files: browsing ? undefined : "" })} aria-expanded={browsing}>
        <Icon name="folder" />
        Files
      </a>
      {rights?.share && (
        <button type="button" class="button" onClick={() => setSharing(true)}>
          <Icon name="people" />
          Share
        </button>
      )}
      <Menu session={session} />
      {sharing && <ShareDialog session={session} post={post} onClose={() => setSharing(false)} />}
      {switching && <SwitchDialog session={session} post={post} onClose={() => setSwitching(false)} />}
    </header>
  );
}

function Menu({ session }: { session: Session }) {
  const api = useApi();
  const [post] = usePost();
  const [run] = useCommand();
  const [asking, ask] = useState<"close" | "delete" | undefined>(undefined);
  const menu = useRef<HTMLDivElement>(null);
  const toggle = session.suspended ? "resume" : "suspend";

  // The header wraps on a phone, and notices push it down, so the menu's place is found when it opens.
  function place({ currentTarget }: { currentTarget: HTMLElement }) {
    menu.current?.style.setProperty("top", `${currentTarget.getBoundingClientRect().bottom + 4}px`);
  }

  const entry = (label: string, act: () => void) => (
    <button
      type="button"
      class="button quiet"
      onClick={() => {
        menu.current?.hidePopover();
        act();
      }}
    >
      {label}
    </button>
  );

  async function remove() {
    await api.open(sessionPath(session.id), { method: "DELETE" });
    goIfStill(api.namespace, (at) => at.session === session.id, {});
  }

  return (
    <>
      <button
        type="button"
        class="button quiet square"
        aria-label="More actions"
        title="More actions"
        popovertarget="actions"
        onClick={place}
      >
        <Icon name="more" />
      </button>
      <div id="actions" class="menu" popover="auto" ref={menu}>
        {!session.closed && entry(session.suspended ? "Resume" : "Suspend", () => post(`${toggle} the session`, [toggle]))}
        {!session.closed && entry("Close…", () => ask("close"))}
        {entry("Delete…", () => ask("delete"))}
      </div>
      {asking === "close" && (
        <Dialog
          title={`Close ${session.id}?`}
          action="Close the session"
          danger
          onSubmit={() => post("close the session", ["close"])}
          onClose={() => ask(undefined)}
        >
          <p>What is unfinished is cancelled, and the session takes no more turns. This cannot be undone.</p>
        </Dialog>
      )}
      {asking === "delete" && (
        <Dialog
          title={`Delete ${session.id}?`}
          action="Delete the session"
          danger
          onSubmit={() => run(`delete ${session.id}`, remove)}
          onClose={() => ask(undefined)}
        >
          <p>Its conversation and its files go with it, unless its volume is retained. This cannot be undone.</p>
        </Dialog>
      )}
    </>
  );
}
