import { useEffect, useState } from "preact/hooks";
import type { Draft } from "../../state/draft";

const hasFiles = (event: DragEvent) => event.dataTransfer?.types.includes("Files") ?? false;

/** Adds what was dropped or pasted to a draft. */
export function attachFrom(transfer: DataTransfer, draft: Draft) {
  const files: File[] = [];
  const folders: string[] = [];
  for (const item of transfer.items) {
    const file = item.getAsFile();
    if (file && item.webkitGetAsEntry()?.isDirectory) folders.push(file.name);
    else if (file) files.push(file);
  }
  draft.add(files, folders);
}

/**
 * Attaches files that are dropped anywhere on the page, where a browser would leave the console to open them.
 * It returns whether some are being dragged over it.
 */
export function useDrop(draft: Draft): boolean {
  const [dragging, setDragging] = useState(false);
  useEffect(() => {
    const abort = new AbortController();
    const on = (type: "dragover" | "dragleave" | "drop", handle: (event: DragEvent) => void) =>
      addEventListener(type, (event) => hasFiles(event) && handle(event), { signal: abort.signal });
    on("dragover", (event) => {
      event.preventDefault();
      setDragging(true);
    });
    on("dragleave", (event) => event.relatedTarget || setDragging(false));
    on("drop", (event) => {
      event.preventDefault();
      setDragging(false);
      if (event.dataTransfer) attachFrom(event.dataTransfer, draft);
    });
    return () => abort.abort();
  }, [draft]);
  return dragging;
}
