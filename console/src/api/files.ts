import { encodeName, showName } from "../text/names";
import { type Api, type Progress, sessionPath } from "./client";
import type { Directory } from "./types";

/** How much of a file is read to show it. */
export const previewBytes = 1 << 20;

export type Content = { folder: Directory } | { text: string; cut: boolean } | { binary: true };

/** A browser would resolve "..", and so ask for another route. */
export const segments = (path: string): string[] => path.split("/").filter((name) => !["", ".", ".."].includes(name));

const filePath = (session: string, path: string) => `${sessionPath(session, "files")}/${segments(path).map(encodeName).join("/")}`;

export async function readPath(api: Api, session: string, path: string, signal: AbortSignal): Promise<Content> {
  const response = await api.open(filePath(session, path), { signal });
  if (response.headers.get("Content-Type")?.startsWith("application/json")) return { folder: await response.json() };
  const reader = response.body?.getReader();
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  let size = 0;
  while (size <= previewBytes) {
    const chunk = (await reader?.read())?.value;
    if (!chunk) break;
    chunks.push(chunk);
    size += chunk.length;
  }
  await reader?.cancel();
  return preview(await new Blob(chunks).slice(0, previewBytes).arrayBuffer(), size > previewBytes);
}

/** Text with its bad bytes replaced would not be the file, so only UTF-8 is shown. */
function preview(start: ArrayBuffer, cut: boolean): Content {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(start, { stream: cut });
    return text.includes("\0") ? { binary: true } : { text, cut };
  } catch {
    return { binary: true };
  }
}

export async function writeFile(api: Api, session: string, path: string, file: File, progress: Progress) {
  await api.upload(filePath(session, path), file, progress);
}

export async function download(api: Api, session: string, path: string) {
  save(await (await api.open(filePath(session, path))).blob(), showName(segments(path).at(-1) ?? ""));
}

export function save(content: Blob, name: string) {
  // A blob's URL has the console's origin, so its type must be one that no browser renders.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
