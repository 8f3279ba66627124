import { Cell } from "./cell";

/** The place in the console, which the URL's fragment holds. */
export interface Route {
  namespace?: string;
  session?: string;
  /** The path that the file browser shows, if it is open. "" is the workspace. */
  files?: string;
  /** Set on the form for a new session, where a phone would show the list. */
  new?: string;
  /** Set on the usage page. */
  usage?: string;
  /** The trigger that is shown. "" is the list of them. */
  trigger?: string;
}

export const namespacePattern = "[a-z0-9]([a-z0-9\\-]{0,61}[a-z0-9])?";

export const fragment = (): URLSearchParams => new URLSearchParams(location.hash.slice(1));

function read(): Route {
  const { namespace = "", session, files, new: isNew, usage, trigger } = Object.fromEntries(fragment());
  const valid = new RegExp(`^${namespacePattern}$`).test(namespace);
  return { namespace: valid ? namespace : undefined, session, files, new: isNew, usage, trigger };
}

export const route = new Cell(read());
addEventListener("hashchange", () => route.set(read()));

/** Returns the link to a place, by default in the present namespace. */
export function href(to: Route): string {
  const set = Object.entries({ namespace: route.value.namespace, ...to }).filter((pair): pair is [string, string] => pair[1] !== undefined);
  return `#${new URLSearchParams(set)}`.replaceAll("%2F", "/");
}

export function go(to: Route) {
  location.hash = href(to);
}
