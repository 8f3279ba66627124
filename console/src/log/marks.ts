import type { Event, Provider } from "../api/types";
import type { Log, Mark } from "./model";

type Words = Pick<Mark, "topic" | "text" | "detail">;

/** Returns the mark that an event leaves, if any, given the log as it was before. */
export function markOf(event: Event, before: Log): Mark | undefined {
  const words = wordsOf(event, before);
  return words && { kind: "mark", seq: event.seq, ...words };
}

function wordsOf(event: Event, before: Log): Words | undefined {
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
      return { topic: "note", text: "Parley gave the model guidance", detail: text };
    case "checked_out":
      return { topic: "note", text: `Checked out ${event.commit?.slice(0, 12)} of ${text}` };
    case "memory_written":
      return event.memory && memoryWrite(event.memory);
    case "memory_flushed":
      return { topic: event.isError ? "warning" : "note", text };
    case "plugin_after_turn":
      return { topic: "note", text: `Plugin ${event.plugin}: ${text}` };
    case "caller_asked":
      return { topic: "note", text: `Asked the caller to run ${event.wait?.calls.map((call) => call.name).join(", ")}` };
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
  if (now.fallback && now.name !== before?.name) return { topic: "fallback", text: `Fell back to ${named(now)}`, detail: now.error };
  if (!now.fallback && before?.fallback) return { topic: "switch", text: `Back on ${named(now)}` };
  return undefined;
}

function memoryWrite({ action, target, content, oldContent }: NonNullable<Event["memory"]>): Words {
  if (action === "remove") return { topic: "note", text: `Removed from memory (${target})`, detail: oldContent };
  if (action === "replace") return { topic: "note", text: `Replaced in memory (${target})`, detail: `${oldContent}\n→\n${content}` };
  return { topic: "note", text: `Added to memory (${target})`, detail: content };
}
