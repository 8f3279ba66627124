import type { Event, Provider } from "../api/types";
import { delay } from "../text/format";
import type { Item, Log, Mark } from "./model";

type Words = Pick<Mark, "topic" | "text" | "detail" | "wait" | "callIds">;

/** What begins the guidance that tells the model of its checkout. */
export const notePrefix = "Note from Parley: ";

/** Returns the mark that an event leaves, if any, given the log as it was before and the last item of the event's turn. */
export function markOf(event: Event, before: Log, last?: Item): Mark | undefined {
  const words = wordsOf(event, before, last);
  return words && { kind: "mark", seq: event.seq, ...words };
}

function wordsOf(event: Event, before: Log, last?: Item): Words | undefined {
  const text = event.text ?? "";
  switch (event.type) {
    case "agent_changed":
      return { topic: "switch", text: binding(event, before) };
    case "provider_changed":
      return event.provider && providerChange(event.provider, before.provider);
    case "context_reduced":
      return { topic: "context", text: `${event.compaction ? "Compacted" : "Snipped"}. ${text}`, detail: event.compaction?.summary };
    case "warning":
      return { topic: "warning", text };
    case "guidance":
      return guidance(text, last);
    case "retry_scheduled":
      return event.retry && retry(event.retry, event);
    case "checked_out":
      return { topic: "note", text: `Checked out ${event.commit?.slice(0, 12)} of ${text}` };
    case "memory_written":
      return event.memory && memoryWrite(event.memory);
    case "memory_flushed":
      return { topic: event.isError ? "warning" : "note", text };
    case "plugin_after_turn":
      return { topic: "note", text: `Plugin ${event.plugin}: ${text}` };
    case "caller_asked":
      return {
        topic: "note",
        text: `Asked the caller to run ${event.wait?.calls.map((call) => call.name).join(", ")}`,
        callIds: event.wait?.calls.map((call) => call.id),
      };
    case "turn_paused":
      return { topic: "note", text: "Paused until the session has a pod" };
    case "turn_resumed":
      return { topic: "note", text: "The turn goes on after an interruption" };
    default:
      return undefined;
  }
}

const named = (provider: Provider) => `${provider.name} (${provider.model})`;

function binding({ agent, provider }: Event, before: Log): string {
  const on = provider ? ` on ${named(provider)}` : "";
  if (!before.agent) return `Started with ${agent}${on}`;
  if (agent !== before.agent) return `Switched from ${before.agent} to ${agent}${on}`;
  if (provider && before.provider && named(provider) !== named(before.provider)) return `Switched to ${named(provider)}`;
  return `Took new settings of ${agent}${on}`;
}

function providerChange(now: Provider, before?: Provider): Words | undefined {
  if (now.breakerOpen && !before?.breakerOpen) return { topic: "warning", text: "The breaker opened", detail: now.error };
  if (!now.breakerOpen && before?.breakerOpen) return { topic: "note", text: "The breaker closed" };
  if (now.name === before?.name) return undefined;
  const onward = now.fallback && (now.position ?? 0) >= (before?.position ?? 0);
  if (onward) return { topic: "fallback", text: `Fell back to ${named(now)}`, detail: now.error };
  // A turn returns to an earlier provider before anyone knows whether it has recovered.
  return before?.fallback ? { topic: "switch", text: `Trying ${named(now)} again` } : undefined;
}

function retry({ provider, attempt, maxAttempts, at }: NonNullable<Event["retry"]>, { time, text }: Event): Words {
  const until = Date.parse(at);
  const ms = until - Date.parse(time);
  const words = `Retrying ${provider} after ${delay(ms)} (attempt ${attempt} of ${maxAttempts}). ${text}`;
  return { topic: "warning", text: words, wait: { ms, until } };
}

/** A note to the model may end with the warning that has just been shown. */
function guidance(text: string, last?: Item): Words | undefined {
  const repeats = last?.kind === "mark" && last.topic === "warning" && text.endsWith(last.text);
  const news = repeats ? text.slice(0, text.length - last.text.length) : text;
  return news === notePrefix ? undefined : { topic: "note", text: "Parley gave the model guidance", detail: news.trimEnd() };
}

function memoryWrite({ action, target, content, oldContent }: NonNullable<Event["memory"]>): Words {
  if (action === "remove") return { topic: "note", text: `Removed from memory (${target})`, detail: oldContent };
  if (action === "replace") return { topic: "note", text: `Replaced in memory (${target})`, detail: `${oldContent}\n→\n${content}` };
  return { topic: "note", text: `Added to memory (${target})`, detail: content };
}
