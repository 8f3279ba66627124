import { useId, useState } from "preact/hooks";
import type { Session } from "../../api/types";
import { Dialog } from "../kit/dialog";
import type { Post } from "./post";

const maxNames = 256;

/** A scope that is too long for its field is hashed, and only its own user could have set it. */
function isPersonal({ memory_scope: scope = "", owner }: Session): boolean {
  return `${scope}/`.startsWith(`${owner}/`) || /^sha256-[0-9a-f]{64}(\/|$)/.test(scope);
}

export function ShareDialog({ session, post, onClose }: { session: Session; post: Post; onClose(): void }) {
  const help = useId();
  // A name that someone else adds while this is open must not look like one that was removed here.
  const [before] = useState(session.shared_with ?? []);
  const [text, setText] = useState(before.join("\n"));
  const [keepMemory, setKeepMemory] = useState(false);
  const lines = text.split("\n").map((line) => (before.includes(line) ? line : line.trim()));
  const names = [...new Set(lines)].filter(Boolean);
  const add = names.filter((name) => !before.includes(name));
  const remove = before.filter((name) => !names.includes(name) && session.shared_with?.includes(name));
  const tooMany = names.length > maxNames;
  return (
    <Dialog
      title={`Share ${session.id}`}
      action="Save"
      disabled={add.length + remove.length === 0 || tooMany}
      onSubmit={() => post("share the session", ["share"], { add, remove, keep_memory_scope: keepMemory })}
      onClose={onClose}
    >
      <label>
        Users and groups
        <textarea
          rows={4}
          value={text}
          aria-describedby={help}
          autocapitalize="none"
          spellcheck={false}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </label>
      <p id={help} class={tooMany ? "bad" : "hint"}>
        One on each line, up to {maxNames}, as kubectl auth whoami shows them. They can read all of the session, send to it and delete it,
        and cannot share it on.
      </p>
      {isPersonal(session) && (
        <>
          <label class="check">
            <input type="checkbox" checked={keepMemory} onChange={(event) => setKeepMemory(event.currentTarget.checked)} />
            Keep the owner's memory in this session
          </label>
          <p class="hint" role="status">
            {keepMemory
              ? "The others can then read the session, and cannot send to it."
              : "Adding a name disconnects the session from the owner's memory. What it has said from that memory stays readable."}
          </p>
        </>
      )}
    </Dialog>
  );
}
