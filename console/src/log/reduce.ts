import { addHost, isAboutHosts } from "./hosts";
import { markOf } from "./marks";
import { asking, type Call, type Child, type Item, type Log, type LogEvent, type Reply, runningTurn, type Turn } from "./model";
import { advanceSetup } from "./setup";

/**
 * Returns the log after some more events. It passes over those that the log has, and types that it does
 * not know. The old log is left as it was, and a turn that no event touched is the same object in both.
 */
export function reduce(before: Log, events: LogEvent[]): Log {
  const log = { ...before, entries: [...before.entries], queued: [...before.queued] };
  // A turn is copied once for a batch, and not for each of its deltas.
  const copies = new Map<string, Turn>();

  function writable(name: string): Turn | undefined {
    for (const list of copies.has(name) ? [] : [log.queued, log.entries]) {
      const at = list.findLastIndex((entry) => entry.kind === "turn" && entry.name === name);
      const turn = list[at];
      if (turn?.kind !== "turn") continue;
      const copy = { ...turn, items: copyOf(turn.items) };
      list[at] = copy;
      copies.set(name, copy);
      break;
    }
    return copies.get(name);
  }

  for (const event of events) {
    if (event.seq <= log.seq) continue;
    log.seq = event.seq;
    if (event.turn && event.type === "turn_accepted") {
      const { seq, turn: name, text: prompt = "", by, attachments } = event;
      log.queued.push({ kind: "turn", seq, name, prompt, by, attachments, steer: event.steer !== undefined, items: [] });
      continue;
    }
    // The event that shows a steer in the running turn also takes it from the queue, so it is always in one place.
    if (event.type === "steered" && event.steer) {
      log.queued = log.queued.filter(({ name }) => name !== event.steer?.name);
      copies.delete(event.steer.name);
    }
    const turn = writable(event.turn ?? runningTurn(log)?.name ?? "");
    const mark = markOf(event, log, turn?.items.at(-1));
    if (mark) (turn ? threadOf(turn, event).items : log.entries).push(mark);
    advanceSetup(log.entries, event);
    if (isAboutHosts(event)) addHost(turn?.items ?? log.entries, event);
    if (event.type === "agent_changed") log.agent = event.agent;
    log.provider = event.provider ?? log.provider;
    if (!turn) continue;
    // A turn that is cancelled in the queue finishes, and never starts.
    if ((event.type === "turn_started" || event.type === "turn_finished") && log.queued.includes(turn)) {
      log.entries.push(...log.queued.splice(log.queued.indexOf(turn), 1));
    }
    advance(turn, event);
  }
  return log;
}

function copyOf(items: Item[]): Item[] {
  return items.map((item) => (item.kind === "child" ? { ...item, items: copyOf(item.items) } : { ...item }));
}

function advance(turn: Turn, event: LogEvent) {
  const thread = threadOf(turn, event);
  const { items } = thread;
  const text = event.text ?? "";
  switch (event.type) {
    case "text_delta":
      openReply(items, event).text += text;
      break;
    case "reasoning_delta":
      openReply(items, event).reasoning += text;
      break;
    case "reply":
    case "delegate_reply": {
      const reply = Object.assign(openReply(items, event), { text, streaming: false });
      if (!text.trim() && !reply.reasoning) items.splice(items.indexOf(reply), 1);
      break;
    }
    case "reply_discarded":
      thread.items = items.filter((item) => !isStreaming(item));
      break;
    case "approval_decided":
      for (const call of asking(turn.items)) {
        if (call.approval?.id === event.approval?.id) call.approval = event.approval && { ...call.approval, ...event.approval };
      }
      break;
    case "steered":
      items.push({
        kind: "steer",
        seq: event.seq,
        name: event.steer?.name ?? "",
        prompt: text,
        by: event.by,
        attachments: event.attachments,
      });
      break;
    case "files_changed":
      items.push({ kind: "changes", seq: event.seq, files: event.files ?? [] });
      break;
    case "delegate_started":
      Object.assign(thread, { prompt: text });
      break;
    case "delegate_finished":
      Object.assign(thread, { stopReason: event.delegate?.stopReason ?? "Done", cause: text });
      break;
    case "turn_paused":
    case "turn_resumed":
      turn.paused = event.type === "turn_paused";
      break;
    case "turn_finished":
      turn.result = event.result;
      settle(items);
      break;
    default:
      advanceCall(items, event);
  }
}

const utf8 = new TextEncoder();

function advanceCall(items: Item[], event: LogEvent) {
  const text = event.text ?? "";
  switch (event.type) {
    case "tool_call":
      openCall(items, event).started = true;
      break;
    case "tool_delta": {
      const call = openCall(items, event);
      call.output += text;
      call.streamed += utf8.encode(text).length;
      break;
    }
    case "approval_requested":
      openCall(items, event).approval = event.approval;
      break;
    case "tool_result": {
      const call = openCall(items, event);
      call.output = text;
      call.attachments = event.attachments;
      // The caller may have begun a call that it never answered.
      if (event.stopped) call.started ||= items.some((item) => item.kind === "mark" && item.callIds?.includes(call.id));
      call.outcome = outcomeOf(call, event);
      if (event.plugin && !event.blocked) note(call, `Plugin ${event.plugin} gave this result.`);
      break;
    }
    case "plugin_tool_preflight":
    case "plugin_tool_block":
      note(openCall(items, event), `Plugin ${event.plugin}: ${text}`);
      break;
  }
}

function note(call: Call, text: string) {
  call.notes = [...call.notes, text];
}

function outcomeOf(call: Call, result: LogEvent): Call["outcome"] {
  if (result.stopped) return call.started ? "stopped" : "skipped";
  if (call.approval?.decision === "Deny") return "denied";
  if (result.blocked) return "blocked";
  return result.isError ? "failed" : "done";
}

/** A child that is resumed keeps its id, and gets a new item. */
function threadOf(turn: Turn, { delegate, seq }: LogEvent): Turn | Child {
  if (!delegate) return turn;
  const open = turn.items.findLast((item): item is Child => item.kind === "child" && item.id === delegate.id && !item.stopReason);
  return open ?? add(turn.items, { kind: "child", seq, id: delegate.id, label: delegate.label || delegate.id, prompt: "", items: [] });
}

const isStreaming = (item: Item): item is Reply => item.kind === "reply" && item.streaming;

function openReply(items: Item[], { seq }: LogEvent): Reply {
  return items.findLast(isStreaming) ?? add(items, { kind: "reply", seq, text: "", reasoning: "", streaming: true });
}

/** Some providers give the calls of every reply the same ids, so one that has ended is never reopened. */
function openCall(items: Item[], event: LogEvent): Call {
  const { id = "", name = "", nativeName = "" } = event.call ?? {};
  const open = items.findLast((item): item is Call => item.kind === "call" && item.id === id && !item.outcome);
  const { seq, input = [] } = event;
  return open ?? add(items, { kind: "call", seq, id, name: name || nativeName, input, output: "", streamed: 0, notes: [] });
}

function add<T extends Item>(items: Item[], item: T): T {
  items.push(item);
  return item;
}

function settle(items: Item[]) {
  for (const item of items) {
    if (item.kind === "reply") item.streaming = false;
    if (item.kind === "call") item.outcome ??= "stopped";
    if (item.kind === "child") {
      item.stopReason ??= "Cancelled";
      settle(item.items);
    }
  }
}
