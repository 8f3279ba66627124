import { h } from "preact";
import { useMemo } from "preact/hooks";
import { directionOf, passages } from "../../text/direction";
import { renderMarkdown } from "../../text/markdown";
import { readable, revealed } from "../../text/safe";
import { usePaged } from "./paged";

/** How many characters are laid out at a time. */
const page = 100_000;

const marked = (text: string) => revealed(text).map((piece, at) => (at % 2 ? h("mark", null, piece) : piece));

/** Text in which nothing can hide. A name has no line breaks either. */
export function Exact({ text, name }: { text: string; name?: boolean }) {
  return <span class="exact">{marked(name ? text.replaceAll("\n", "␊").replaceAll("\t", "␉") : text)}</span>;
}

/** Code or output, with its line breaks. A long one comes a page at a time, unless it must be whole. */
export function Plain({ text, exact, whole }: { text: string; exact?: boolean; whole?: boolean }) {
  const [shown, more] = usePaged(text.length, whole ? Number.POSITIVE_INFINITY : page, "characters");
  const part = text.slice(0, shown);
  return (
    <>
      <pre class={exact ? "plain" : "plain printed"}>{exact ? <Exact text={part} /> : readable(part)}</pre>
      {more}
    </>
  );
}

/** Sentences with their line breaks, each line in its own direction. With reveal, invisible characters are shown by their code points. */
export function Prose({ text, reveal }: { text: string; reveal?: boolean }) {
  const [shown, more] = usePaged(text.length, page, "characters");
  const part = text.slice(0, shown);
  return (
    <>
      <p class="plain prose">
        {passages(reveal ? part : readable(part)).map((passage, at) => (
          <span key={at} dir={passage.direction}>
            {reveal ? marked(passage.text) : passage.text}
          </span>
        ))}
      </p>
      {more}
    </>
  );
}

/** Someone's words within a line of the console's own. */
export const Phrase = ({ text }: { text: string }) => <bdi dir={directionOf(text)}>{readable(text)}</bdi>;

/** A long reply shows only its end while it streams, so that each delta costs the same. */
export function Markdown({ text, streaming }: { text: string; streaming: boolean }) {
  const [shown, more] = usePaged(text.length, page, "characters");
  const tailOnly = streaming && text.length > page / 2;
  const part = tailOnly ? text.slice(-page / 20) : text.slice(0, shown);
  const content = useMemo(() => (tailOnly ? <Prose text={`…${part}`} /> : renderMarkdown(part)), [part, tailOnly]);
  return (
    <>
      <div class="markdown">{content}</div>
      {!tailOnly && more}
    </>
  );
}
