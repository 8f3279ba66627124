// Text from a model, a tool or a workspace may hold characters that hide or reorder what is beside them.

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's escape sequences begin with one
const escapeSequence = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)/g;
const control = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu;
const invisible = /((?![\n\t ])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

/** For what is only read, such as an answer or a tool's output: drops escape sequences and controls. */
export function readable(text: string): string {
  return text.replace(escapeSequence, "").replace(/\r\n?/g, "\n").replace(control, "");
}

/**
 * For what is judged, such as a command or a diff. The pieces at even places are plain text, and each at
 * an odd place names a character that would not be seen.
 */
export function revealed(text: string): string[] {
  return text
    .split(invisible)
    .map((piece, at) => (at % 2 ? `U+${piece.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}` : piece));
}

/** Returns a link's address, if it is one that is safe to offer. */
export function safeLink(href: string): string | undefined {
  const url = URL.canParse(href) ? new URL(href) : undefined;
  return url && ["http:", "https:", "mailto:"].includes(url.protocol) ? url.href : undefined;
}

/** Returns the path in the workspace that a link's address names, if it names one. A place in the file, such as :12 or #L12, is dropped. */
export function workspacePath(href: string): string | undefined {
  const address = href.replace(/[?#].*/s, "").replace(/^([^:]*[./][^:]*)(:\d+){1,2}$/, "$1");
  if (!address || /^[^/]*:|^\/(?!workspace(\/|$))/.test(address)) return undefined;
  const names: string[] = [];
  for (const name of decoded(address.replace(/^\/workspace/, "")).split("/")) {
    if (name === ".." && names.pop() === undefined) return undefined;
    if (!["", ".", ".."].includes(name)) names.push(name);
  }
  return names.join("/");
}

/** An address that is not percent-encoded UTF-8 is taken as it was written. */
function decoded(address: string): string {
  try {
    return decodeURIComponent(address);
  } catch {
    return address;
  }
}
