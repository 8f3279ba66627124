// What the conversation view shows. Each part has the seq of the event that began it, which is its key.

import type { Approval, Attachment, Event, FileChange, Provider, TurnResult } from "../api/types";
import { type Field, inputOf } from "./fields";

export interface Log {
  /** The last event that was taken. */
  seq: number;
  /** Turns in the order in which they ran, with what happened between them. */
  entries: (Turn | Mark)[];
  queued: Turn[];
  agent?: string;
  provider?: Provider;
}

export const emptyLog: Log = { seq: 0, entries: [], queued: [] };

export interface Turn {
  kind: "turn";
  seq: number;
  name: string;
  prompt: string;
  by?: string;
  attachments?: Attachment[];
  /** It will join the running turn, if there is one. */
  steer?: boolean;
  items: Item[];
  paused?: boolean;
  result?: TurnResult;
}

export type Item = Reply | Call | Child | Changes | Mark | Steer;

/** The prompt of another turn, at the place where the model got it. */
export interface Steer {
  kind: "steer";
  seq: number;
  name: string;
  prompt: string;
  by?: string;
  attachments?: Attachment[];
}

export interface Reply {
  kind: "reply";
  seq: number;
  text: string;
  reasoning: string;
  streaming: boolean;
}

export interface Call {
  kind: "call";
  seq: number;
  id: string;
  name: string;
  input: Field[];
  output: string;
  attachments?: Attachment[];
  /** A call is "stopped" if it was cut short, and "skipped" if its turn went on or ended without it. */
  outcome?: "done" | "failed" | "blocked" | "denied" | "stopped" | "skipped";
  started?: boolean;
  /** The bytes of output that came while it ran. */
  streamed: number;
  approval?: Approval;
  /** What plugins said of it. */
  notes: string[];
}

/** The work of a delegate. */
export interface Child {
  kind: "child";
  seq: number;
  id: string;
  label: string;
  prompt: string;
  items: Item[];
  stopReason?: string;
  cause?: string;
}

export interface Changes {
  kind: "changes";
  seq: number;
  files: FileChange[];
}

/** Something that happened to the conversation: a fallback, a switch, a compaction. */
export interface Mark {
  kind: "mark";
  seq: number;
  topic: "switch" | "fallback" | "context" | "warning" | "note";
  text: string;
  detail?: string;
  /** It is set if the mark stands for a command of the workspace's setup. */
  setup?: "running" | "ended";
  /** It is set if the mark stands for the wait before a model is called again. */
  wait?: { ms: number; until: number };
  /** The calls that the caller was asked to run, if it stands for that. */
  callIds?: string[];
  /** The hosts that it stands for. */
  hosts?: NonNullable<Event["host"]>[];
}

export type LogEvent = Event & { input?: Field[] };

export function parseEvent(data: string): LogEvent {
  const event: Event = JSON.parse(data);
  return event.call?.input ? { ...event, input: inputOf(data) } : event;
}

/** The calls that wait for a person, children's included. */
export function asking(items: Item[]): Call[] {
  return items.flatMap((item) => {
    if (item.kind === "child") return asking(item.items);
    return item.kind === "call" && item.approval && !item.approval.decision && !item.outcome ? [item] : [];
  });
}

export function runningTurn(log: Log): Turn | undefined {
  return log.entries.findLast((entry): entry is Turn => entry.kind === "turn" && !entry.result);
}

/** How much of a command's output the log gets while the command runs. */
export const maxStreamedBytes = 256 << 10;

/** The stream ends on a whole character, which may be up to three bytes short of its limit. */
export const isStreamCut = (call: Call): boolean => call.streamed >= maxStreamedBytes - 3;
