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

/** The gateway's own, once that is known. */
let defaultNamespace: string | undefined;

const toFragment = (pairs: string[][]): string => `#${new URLSearchParams(pairs)}`.replaceAll("%2F", "/");

/** Returns the link to a place, by default in the present namespace. */
export function href(to: Route): string {
  const parts = Object.entries({ namespace: route.value.namespace ?? defaultNamespace, ...to });
  return toFragment(parts.filter((pair): pair is [string, string] => pair[1] !== undefined));
}

export function go(to: Route) {
  location.hash = href(to);
}

/** Leaves a place when a slow command has ended, unless the user has moved on meanwhile. */
export function goIfStill(namespace: string, isThere: (at: Route) => boolean, to: Route) {
  if ((route.value.namespace ?? defaultNamespace) === namespace && isThere(route.value)) go(to);
}

export function setDefaultNamespace(namespace: string) {
  defaultNamespace = namespace;
}

/** Adds the namespace to the address of a place, because another gateway may have another default. */
export function completeAddress() {
  const { namespace, ...place } = route.value;
  if (namespace || !defaultNamespace || Object.values(place).every((part) => part === undefined)) return;
  const rest = [...fragment()].filter(([name]) => name !== "namespace");
  history.replaceState(null, "", toFragment([["namespace", defaultNamespace], ...rest]));
  route.set(read());
}

/** The form for a new session is shown wherever nothing else is. */
export const showsForm = ({ session, usage, trigger }: Route): boolean => !session && usage === undefined && trigger === undefined;
