import { useState } from "preact/hooks";
import type { ListedSession } from "../../api/types";
import { stored } from "../../state/cell";
import { type Loaded, useApi } from "../../state/load";
import { useMe } from "../../state/me";
import { go, href, namespacePattern } from "../../state/route";
import { signOut } from "../../state/token";
import { Dialog } from "../kit/dialog";
import { Icon, IconButton } from "../kit/icon";
import { SessionList } from "./session-list";

export const theme = stored<"system" | "light" | "dark">("theme", "system", "localStorage");

/** Choosing what the system has is choosing to follow it. */
function flipTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  theme.set(theme.value === other ? "system" : other);
}

/** The pages that are about the whole namespace. */
export type Section = "Triggers" | "Usage";

export function Sidebar({ sessions, current, section }: { sessions: Loaded<ListedSession[]>; current?: string; section?: Section }) {
  const { user } = useMe();
  return (
    <nav class="sidebar" aria-label="Sessions">
      <header class="bar">
        <a class="brand" href={href({})}>
          <img src="icon.svg" alt="" width={22} height={22} />
          Parley
        </a>
        <Namespace />
      </header>
      <SessionList sessions={sessions} current={current} />
      <div class="places">
        <a class="button quiet" href={href({ trigger: "" })} aria-current={section === "Triggers" ? "page" : undefined}>
          <Icon name="trigger" />
          Triggers
        </a>
        <a class="button quiet" href={href({ usage: "" })} aria-current={section === "Usage" ? "page" : undefined}>
          <Icon name="chart" />
          Usage
        </a>
      </div>
      <footer>
        <span class="user" title={user}>
          {user}
        </span>
        <IconButton icon="theme" label="Light or dark" onClick={flipTheme} />
        <IconButton icon="out" label="Sign out" onClick={signOut} />
      </footer>
    </nav>
  );
}

function Namespace() {
  const { namespace } = useApi();
  const [typed, setTyped] = useState<string | undefined>(undefined);
  return (
    <>
      <button
        type="button"
        class="button quiet namespace"
        aria-label={`Namespace ${namespace}`}
        title="Change namespace"
        onClick={() => setTyped(namespace)}
      >
        <span>{namespace}</span>
        <Icon name="chevron" />
      </button>
      {typed !== undefined && (
        <Dialog title="Change namespace" action="Open" onSubmit={() => go({ namespace: typed })} onClose={() => setTyped(undefined)}>
          <label>
            Namespace
            <input
              value={typed}
              required
              pattern={namespacePattern}
              title="Up to 63 lower-case letters, digits and hyphens"
              autocapitalize="none"
              onFocus={(event) => event.currentTarget.select()}
              onInput={(event) => setTyped(event.currentTarget.value)}
            />
          </label>
        </Dialog>
      )}
    </>
  );
}
