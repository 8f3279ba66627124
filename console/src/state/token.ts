// The bearer token. It is kept for the life of a tab and never in a cookie, so no other site can use it.
// A tab that has none asks the console's other tabs.

import { Cell, stored } from "./cell";
import { fragment } from "./route";
import { missedSignOut, read, recordSignOut, wipe, write } from "./storage";

type Message = { kind: "ask" } | { kind: "offer"; token: string } | { kind: "sign-out" };

export const token = stored("token", "");
/** True if the last token was turned down. */
export const refused = new Cell(false);

const tabs = new BroadcastChannel("parley");
const tell = (message: Message) => tabs.postMessage(message);

export function signIn(value: string) {
  // No token has other characters, and a header could not hold them.
  const possible = /^[!-~]+$/.test(value);
  refused.set(!possible);
  token.set(possible ? value : "");
  if (possible) tell({ kind: "offer", token: value });
}

/** An answer may come late, when another token has taken this one's place. */
export function turnDown(value: string) {
  if (value !== token.value) return;
  refused.set(true);
  token.set("");
}

/** Gives the tab to the token's user, and says whether it is ready for them. What another user has left in it is wiped first. */
export function claimTab(user: string): boolean {
  if ((read<string>("user") ?? user) !== user) {
    wipe({ token: token.value });
    return false;
  }
  write("user", user);
  return true;
}

export function signOut() {
  recordSignOut();
  tell({ kind: "sign-out" });
  forget();
}

function forget() {
  // Another tab may ask for it before this one has unloaded.
  token.set("");
  wipe();
}

function takeFromURL() {
  const rest = fragment();
  const given = rest.get("token");
  if (given === null) return;
  rest.delete("token");
  history.replaceState(null, "", rest.size > 0 ? `#${rest}` : location.pathname);
  signIn(given);
}

export function findToken() {
  tabs.onmessage = ({ data }: MessageEvent<Message>) => {
    if (data.kind === "ask" && token.value) tell({ kind: "offer", token: token.value });
    if (data.kind === "offer" && !token.value) token.set(data.token);
    if (data.kind === "sign-out") forget();
  };
  // Back may bring the page out of the browser's cache, with all that it had in memory.
  addEventListener("pageshow", ({ persisted }) => persisted && missedSignOut() && forget());
  addEventListener("hashchange", takeFromURL);
  takeFromURL();
  if (!token.value) tell({ kind: "ask" });
}
