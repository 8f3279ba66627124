import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { maxAttachmentBytes, maxAttachments } from "../../api/attachments";
import { useCell } from "../../state/cell";
import type { Draft } from "../../state/draft";
import type { Attached } from "../../state/uploads";
import { fieldDirection } from "../../text/direction";
import { bytes, count } from "../../text/format";
import { readable } from "../../text/safe";
import { attachFrom, useDrop } from "./drop";
import { Picker } from "./picker";
import { Tray } from "./tray";

const limits = `up to ${maxAttachments}, of ${bytes(maxAttachmentBytes)} each`;

const touch = matchMedia("(pointer: coarse)");

/** Moves the focus to the prompt. On a phone that would raise the keyboard, so there it goes to the heading. */
export function focusPrompt() {
  ((!touch.matches && document.getElementById("prompt")) || document.querySelector<HTMLElement>("main h1"))?.focus();
}

/** The box that a prompt is written in. Enter submits its form, except on a phone, which has no Shift+Enter. */
export function Prompt({ draft, placeholder, children }: { draft: Draft; placeholder: string; children: ComponentChildren }) {
  const text = useCell(draft.text);
  const files = useCell(draft.files);
  const refusals = useCell(draft.refusals);
  const dragging = useDrop(draft);
  const area = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    area.current?.style.removeProperty("height");
    if (text) area.current?.style.setProperty("height", `${area.current.scrollHeight}px`);
  }, [text]);
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || touch.matches) return;
    event.preventDefault();
    area.current?.form?.requestSubmit();
  }
  function onPaste(event: ClipboardEvent) {
    const pasted = event.clipboardData;
    // A spreadsheet or a word processor copies a picture of its text too, and it is the text that is meant.
    if (!pasted?.files.length || (pasted.types.includes("text/html") && pasted.getData("text/plain"))) return;
    event.preventDefault();
    attachFrom(pasted, draft);
  }
  function remove(file: Attached) {
    draft.remove(file);
    focusPrompt();
  }
  return (
    <div class={dragging ? "prompt-box dragging" : "prompt-box"}>
      <Tray files={files} onRemove={remove} onRetry={(file) => draft.store(file)} />
      {refusals.length > 0 && (
        <p class="refusals bad" role="alert">
          {readable(refusals.join("\n"))}
        </p>
      )}
      <span class="unseen" aria-live="polite">
        {files.length > 0 && `${count(files.length, "file")} attached`}
      </span>
      <Picker icon="attach" label={`Attach files (${limits})`} onPick={(picked) => draft.add(picked)} />
      <textarea
        id="prompt"
        ref={area}
        rows={1}
        autocomplete="off"
        dir={fieldDirection(text)}
        aria-label="Message"
        placeholder={dragging ? `Drop files to attach them (${limits})` : placeholder}
        value={text}
        onKeyDown={onKeyDown}
        onPaste={onPaste}
        onInput={(event) => draft.text.set(event.currentTarget.value)}
      />
      {children}
    </div>
  );
}
