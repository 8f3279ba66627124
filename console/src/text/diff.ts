export interface DiffLine {
  kind: "added" | "removed" | "same" | "hunk";
  text: string;
  /** The line's number in the new file, or in the old one if it was removed. */
  number?: number;
}

/** What a file's diff says, in git's form. */
export interface Patch {
  /** The lines of its text. A link's target is not text. */
  lines: DiffLine[];
  /** What it pointed to, on each side of the change on which it is a link. */
  oldTarget?: string;
  newTarget?: string;
  /** Whether it is now executable, if that has changed or the file is new. */
  executable?: boolean;
}

export function parsePatch(diff: string): Patch {
  const patch: Patch = { lines: [] };
  // A file that became a link, or stopped being one, has a diff for each.
  for (const part of diff.split(/(?<=\n)(?=diff --git )/)) {
    const [header = ""] = part.split("\n@@", 1);
    const lines = parseDiff(part);
    if (/^(new file mode|deleted file mode|index \S+) 120000$/m.test(header)) {
      patch.oldTarget ??= sideOf(lines, "removed");
      patch.newTarget ??= sideOf(lines, "added");
      continue;
    }
    patch.lines = lines;
    const mode = /^new (?:file )?mode (\d+)$/m.exec(header)?.[1];
    if (mode) patch.executable = mode === "100755";
  }
  return patch;
}

function sideOf(lines: DiffLine[], side: "added" | "removed"): string | undefined {
  const own = lines.filter(({ kind }) => kind === side || kind === "same");
  return own.length > 0 ? own.map(({ text }) => text).join("\n") : undefined;
}

/** Says in a few words what happened to a file, unless only its lines changed. */
export function changeOf(change: string, { oldTarget, newTarget, executable }: Patch): string | undefined {
  if (oldTarget && newTarget) return "Link changed";
  if (newTarget) return change === "Created" ? "Link created" : "Now a link";
  if (oldTarget) return change === "Deleted" ? "Link deleted" : "No longer a link";
  if (change !== "Modified") return executable ? `${change}, executable` : change;
  if (executable === undefined) return undefined;
  return executable ? "Made executable" : "No longer executable";
}

/** Reads one file's unified diff, without its headers. */
export function parseDiff(diff: string): DiffLine[] {
  const lines: DiffLine[] = [];
  let [before, after] = [0, 0];
  for (const line of diff.replace(/\n$/, "").split("\n")) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    const text = line.slice(1);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    else if (lines.length === 0) continue;

    if (hunk || line.startsWith("\\")) lines.push({ kind: "hunk", text: line });
    else if (line.startsWith("+")) lines.push({ kind: "added", text, number: after++ });
    else if (line.startsWith("-")) lines.push({ kind: "removed", text, number: before++ });
    else {
      before++;
      lines.push({ kind: "same", text, number: after++ });
    }
  }
  return lines;
}

/** Shows one text taking the place of another. Every line of both is there. */
export function replacement(oldText: string, newText: string): DiffLine[] {
  const [before, after] = [oldText.split("\n"), newText.split("\n")];
  const shortest = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shortest && before[head] === after[head]) head++;
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const all = (kind: DiffLine["kind"], texts: string[]) => texts.map((text) => ({ kind, text }));
  return [
    ...all("same", before.slice(0, head)),
    ...all("removed", before.slice(head, before.length - tail)),
    ...all("added", after.slice(head, after.length - tail)),
    ...all("same", before.slice(before.length - tail)),
  ];
}
