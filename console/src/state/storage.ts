// What the console keeps in the browser. A tab's storage holds one user's token and unsent text, and must not outlast their stay.

export type Area = "sessionStorage" | "localStorage";

const prefix = "parley/";
/** Changes at each sign-out. A tab that was closed, asleep or on another site at that moment learns of it from this. */
const signOutKey = "signed-out";

/** From a wipe until the page has gone, a request that ends late must not store its text again. */
let wiped = false;

/** Storage may be full, or switched off. */
function attempt<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

export function read<T>(name: string, area: Area = "sessionStorage"): T | undefined {
  return attempt<T>(() => JSON.parse(window[area].getItem(prefix + name) ?? "null")) ?? undefined;
}

export function write(name: string, value: unknown, area: Area = "sessionStorage") {
  if (wiped) return;
  attempt(() => {
    // If the new value does not fit, the old one must not come back.
    window[area].removeItem(prefix + name);
    if (value !== undefined) window[area].setItem(prefix + name, JSON.stringify(value));
  });
}

/** The names in the tab's storage that start with a folder's, without it. */
export function namesIn(folder: string): string[] {
  const start = `${prefix}${folder}/`;
  return (attempt(() => Object.keys(sessionStorage)) ?? []).filter((key) => key.startsWith(start)).map((key) => key.slice(start.length));
}

const lastSignOut = (area: Area) => read<number>(signOutKey, area);

export const recordSignOut = () => write(signOutKey, Math.random(), "localStorage");

export const missedSignOut = (): boolean => lastSignOut("sessionStorage") !== lastSignOut("localStorage");

function clear() {
  attempt(() => sessionStorage.clear());
  write(signOutKey, lastSignOut("localStorage"));
}

/** Forgets all that the tab holds, other than what is given. Only a reload also empties the page's memory. */
export function wipe(keep: Record<string, string> = {}) {
  clear();
  for (const [name, value] of Object.entries(keep)) write(name, value);
  wiped = true;
  location.reload();
}

export const isWiped = (): boolean => wiped;

// This runs before any module reads the storage.
if (missedSignOut()) clear();
