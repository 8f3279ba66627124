// Markdown becomes virtual DOM and never HTML, so what a model writes can make no element or attribute
// but those that are named here.

import MarkdownIt, { type Token } from "markdown-it";
import { type ComponentChild, h } from "preact";
import { CopyButton } from "../ui/kit/copy";
import { Link } from "../ui/kit/link";
import { WideTable } from "../ui/kit/table";
import { directionOf } from "./direction";
import { readable } from "./safe";

const parser = new MarkdownIt({ html: false, linkify: true, breaks: true });
/** Emphasis nests without bound, and rendering is recursive. */
const maxDepth = 64;
const directedTags = new Set(["p", "blockquote", "ul"]);
const plainTags = new Set(["li", "em", "strong", "s", "thead", "tbody", "tr"]);
/** A cell of up to so many characters is kept on one line. */
const shortCell = 20;
const taskMarker = /^\[([ xX])\][ \t]+/;

/** What some tokens became. */
interface Part {
  view: ComponentChild;
  /** Its words, which decide its direction. Code is left out. */
  prose: string;
  /** The number of its characters, with those of code. */
  size: number;
}

const lineBreak: Part = { view: "\n", prose: "\n", size: 1 };

function joined(parts: Part[]): Part {
  return {
    view: parts.map((part) => (part === lineBreak ? <br /> : part.view)),
    prose: parts.map((part) => part.prose).join(" "),
    size: parts.reduce((size, part) => size + part.size, 0),
  };
}

export function renderMarkdown(text: string): ComponentChild {
  return build(parser.parse(readable(text), {})).map((part) => part.view);
}

function build(tokens: Token[]): Part[] {
  const open: { token: Token; siblings: Part[] }[] = [];
  let children: Part[] = [];
  let tooDeep = 0;
  for (const [at, token] of tokens.entries()) {
    if (token.type === "inline") {
      children.push(tokens[at - 2]?.type === "list_item_open" ? listItem(token) : inline(token));
    } else if (token.nesting === 0) {
      children.push(leaf(token));
    } else if (tooDeep > 0 || (token.nesting === 1 && open.length === maxDepth)) {
      tooDeep += token.nesting;
    } else if (token.nesting === 1) {
      open.push({ token, siblings: children });
      children = [];
    } else {
      const parent = open.pop();
      const content = joined(children);
      parent?.siblings.push({ ...content, view: container(parent.token, content) });
      children = parent?.siblings ?? children;
    }
  }
  return children;
}

/** Each line has its own direction, which may not be that of its paragraph, list or table. */
function inline(token: Token): Part {
  const parts = build(token.children ?? []);
  const lines: Part[][] = [[]];
  for (const part of parts) {
    if (part === lineBreak) lines.push([]);
    else lines.at(-1)?.push(part);
  }
  const view = lines.map(joined).map((line, at) => (
    <>
      {at > 0 && <br />}
      <span dir={directionOf(line.prose)}>{line.view}</span>
    </>
  ));
  return { ...joined(parts), view };
}

/** The first text of a list's item, which may be a task. */
function listItem(token: Token): Part {
  const first = token.children?.[0];
  // The source is asked too, because a bracket that was escaped is text.
  const marker = taskMarker.test(token.content) && first?.type === "text" && taskMarker.exec(first.content);
  if (!marker) return inline(token);
  first.content = first.content.slice(marker[0].length);
  const done = marker[1] !== " ";
  const task = inline(token);
  const box = <input type="checkbox" checked={done} disabled aria-label={done ? "Done" : "To do"} />;
  return { ...task, view: [box, task.view] };
}

const attribute = (token: Token, name: string) => String(token.attrGet(name) ?? "");

function container(token: Token, { view, prose, size }: Part): ComponentChild {
  const { tag } = token;
  if (token.hidden) return view;
  switch (token.type) {
    case "link_open":
      return <Link to={attribute(token, "href")}>{view}</Link>;
    case "heading_open":
      // The page's own headings are above these.
      return h(`h${Math.min(Number(tag[1]) + 2, 6)}`, { dir: directionOf(prose) }, view);
    case "ordered_list_open":
      return (
        <ol dir={directionOf(prose)} start={Number(attribute(token, "start") || 1)}>
          {view}
        </ol>
      );
    case "table_open":
      return <WideTable direction={directionOf(prose)}>{view}</WideTable>;
    case "th_open":
    case "td_open": {
      const alignment = /center|right/.exec(attribute(token, "style"))?.[0] ?? "";
      return h(tag, { class: `${size > shortCell ? "long" : "short"} ${alignment}` }, view);
    }
    default:
      if (directedTags.has(tag)) return h(tag, { dir: directionOf(prose) }, view);
      return plainTags.has(tag) ? h(tag, null, view) : view;
  }
}

function leaf(token: Token): Part {
  // An entity can spell a character that was taken out of the source.
  const text = readable(token.content);
  const wordless = (view: ComponentChild): Part => ({ view, prose: "", size: text.length });
  switch (token.type) {
    case "softbreak":
    case "hardbreak":
      return lineBreak;
    case "hr":
      return wordless(<hr />);
    case "code_inline":
      return wordless(<code dir="ltr">{text}</code>);
    case "fence":
    case "code_block":
      return wordless(
        <div class="fence" dir="ltr">
          <pre>{text}</pre>
          <CopyButton text={text} label="Copy code" />
        </div>,
      );
    case "image":
      return wordless(<Link to={attribute(token, "src")}>{`[Image${text && `: ${text}`}]`}</Link>);
    default:
      return { view: text, prose: text, size: text.length };
  }
}
