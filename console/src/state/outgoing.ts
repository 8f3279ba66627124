import type { Log } from "../log/model";
import type { Message } from "./draft";

/** A prompt that was sent, and that the log has yet to show. */
export interface Outgoing extends Message {
  /** The idempotency key, which makes it safe to send again after any failure or a reload. */
  key: string;
  steer?: boolean;
  /** The agent that the session was switching to. If the switch is withdrawn, the turn is rejected and does not run on the old one. */
  agent?: string;
  /** How far the log had come when it was written. */
  after: number;
  /** The turn's name, once the session has it. */
  turn?: string;
  trouble?: string;
  /** The trouble is one that sending again will not mend by itself. */
  refused?: boolean;
  /** It was posted, and no answer has said whether the session has it. */
  unsure?: boolean;
  /** The user has taken it back. It has no text any more, and stays until the session is known not to run it. */
  withdrawn?: boolean;
}

/** The log may show a turn before the gateway has said what it is called. */
export function shownBy(log: Log, { turn, prompt, after, files = [] }: Outgoing): boolean {
  const turns = [...log.queued, ...log.entries].filter((entry) => entry.kind === "turn");
  const steers = turns.flatMap(({ items }) => items.filter((item) => item.kind === "steer"));
  return [...turns, ...steers].some((shown) => {
    if (turn) return shown.name === turn;
    const sameFiles = files.map(({ digest }) => digest ?? "?").join() === (shown.attachments ?? []).map(({ digest }) => digest).join();
    return shown.seq > after && (!prompt || shown.prompt === prompt) && sameFiles;
  });
}

/** Only this tab has such a prompt, and it goes on asking until the session has answered. */
export const isHeld = ({ turn, refused }: Outgoing): boolean => !turn && !refused;
