import type { Event } from "../api/types";
import type { Log, Mark } from "./model";

/** Gives each run of a setup command one mark, whose detail is its output. Other events change nothing. */
export function advanceSetup(entries: Log["entries"], { type, seq, text = "", setup }: Event) {
  if (!["setup_started", "setup_delta", "setup_finished"].includes(type)) return;
  const at = entries.findLastIndex((entry) => entry.kind === "mark" && entry.setup);
  const last = entries[at];
  const running = last?.kind === "mark" && last.setup === "running" ? last : undefined;
  if (type === "setup_started") {
    // A command whose pod died has no end in the log.
    if (running) entries[at] = { ...running, setup: "ended" };
    const heading = `Setup ${setup?.number} of ${setup?.total}: ${text}`;
    entries.push({ kind: "mark", seq, topic: "note", text: heading, setup: "running" });
  } else if (running) {
    entries[at] = type === "setup_delta" ? { ...running, detail: (running.detail ?? "") + text } : finished(running, text, setup?.error);
  }
}

function finished(mark: Mark, output: string, error?: string): Mark {
  const ended: Mark = { ...mark, detail: output || mark.detail, setup: "ended" };
  return error ? { ...ended, topic: "warning", text: `${mark.text} (failed: ${error})` } : ended;
}
