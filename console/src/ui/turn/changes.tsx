import { useMemo } from "preact/hooks";
import type { FileChange } from "../../api/types";
import { changeOf, parsePatch } from "../../text/diff";
import { count } from "../../text/format";
import { Diff } from "../kit/diff";
import { Fold } from "../kit/fold";
import { Icon } from "../kit/icon";
import { usePaged } from "../kit/paged";
import { Exact } from "../kit/text";

/** A turn's diffs start open if they leave its answer on the screen: at most this many lines, headers included. */
const small = 30;

export function ChangesView({ files }: { files: FileChange[] }) {
  const [shown, more] = usePaged(files.length, 20, "files");
  const open = files.reduce((size, file) => size + (file.diff ?? "").split("\n", small + 1).length, 0) <= small;
  return (
    <section class="changes" aria-label={`${count(files.length, "file")} changed`}>
      {files.slice(0, shown).map((file) => (
        <FileView key={file.path} file={file} open={open} />
      ))}
      {more}
    </section>
  );
}

function FileView({ file, open }: { file: FileChange; open: boolean }) {
  const patch = useMemo(() => parsePatch(file.diff ?? ""), [file.diff]);
  const { lines, oldTarget, newTarget } = patch;
  const change = changeOf(file.change, patch);
  const tally = (kind: string) => lines.filter((line) => line.kind === kind).length;
  const summary = (
    <>
      <Icon name="file" />
      <span class="subject">
        <Exact name text={file.path} />
        {newTarget && " → "}
        {newTarget && <Exact name text={newTarget.slice(0, 200)} />}
      </span>
      {change && <span class="tag">{change}</span>}
      {lines.length > 0 && (
        <span class="tally">
          <span class="good">+{tally("added")}</span> <span class="bad">−{tally("removed")}</span>
        </span>
      )}
    </>
  );
  return (
    <Fold class="step" summary={summary} open={open && lines.length > 0}>
      {oldTarget && <Target words="It was a symbolic link to" target={oldTarget} />}
      {newTarget && <Target words="It is a symbolic link to" target={newTarget} />}
      {lines.length > 0 ? <Diff lines={lines} /> : !oldTarget && !newTarget && <p class="hint">{whyNoLines(file)}</p>}
    </Fold>
  );
}

function Target({ words, target }: { words: string; target: string }) {
  return (
    <p class="hint">
      {words}{" "}
      <code>
        <Exact name text={target} />
      </code>
    </p>
  );
}

function whyNoLines({ change, noDiff }: FileChange): string {
  if (noDiff) return `No diff: ${noDiff}.`;
  if (change === "Modified") return "Only its mode changed. Its content is the same.";
  return change === "Created" ? "The file is empty." : "The file was empty.";
}
