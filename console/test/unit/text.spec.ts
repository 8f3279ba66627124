import { expect, test } from "@playwright/test";
import { inputOf } from "../../src/log/fields";
import { changeOf, parseDiff, parsePatch, replacement } from "../../src/text/diff";
import { directionOf, fieldDirection, passages } from "../../src/text/direction";
import { bytes, cost, delay, duration } from "../../src/text/format";
import { readable, revealed, safeLink, workspacePath } from "../../src/text/safe";

test("a call's input keeps repeated members and long numbers", () => {
  const event = String.raw`{"text":"\"call\":{}","call":{"id":"}","input":{"a":"x\\", "a" : null,"n":12345678901234567891,"\u0062":[{"c":","}]}}}`;
  expect(inputOf(event).map(({ name, json }) => `${name}=${json}`)).toEqual([
    String.raw`a="x\\"`,
    "a=null",
    "n=12345678901234567891",
    'b=[{"c":","}]',
  ]);
  expect(inputOf('{"call":{"input":{}}}')).toEqual([]);
});

test("what is read loses its controls, and what is judged shows them", () => {
  expect(readable("\x1b[31mred\x1b]0;title\x07\r\n\u202ea\tb\0 👩‍💻")).toBe("red\na\tb 👩‍💻");
  expect(revealed("a\u00a0\u{e0041}\ud800\u3164 é\n\t").join("|")).toBe("a|U+00A0||U+E0041||U+D800||U+3164| é\n\t");
});

test("only web and mail addresses are links", () => {
  const links = [
    "https://a.example/",
    "mailto:a@a.example",
    " java\nscript:x",
    "data:text/html,x",
    "file:///x",
    "//a.example",
    "/v1/me",
    "#token=x",
  ];
  expect(links.filter(safeLink)).toEqual(links.slice(0, 2));
});

test("a diff's lines are numbered, and content that looks like a header is kept", () => {
  const diff = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -7,2 +9,2 @@\n a\n--- b\n+++ c\n\\ No newline at end of file\n";
  expect(parseDiff(diff).slice(1, -1)).toEqual([
    { kind: "same", text: "a", number: 9 },
    { kind: "removed", text: "-- b", number: 8 },
    { kind: "added", text: "++ c", number: 10 },
  ]);
});

test("an edit's diff has every line of both texts", () => {
  const texts = ["", "a", "a\na", "a\nb\na", "b\n", "a\nb\nc\na"];
  for (const before of texts) {
    for (const after of texts) {
      const without = (kind: string) => replacement(before, after).flatMap((line) => (line.kind === kind ? [] : line.text));
      expect([without("added").join("\n"), without("removed").join("\n")]).toEqual([before, after]);
    }
  }
});

test("figures are short, and a small cost is not nothing", () => {
  expect([cost("0.000123"), cost("12.5"), bytes(0), bytes(1536), duration(1234), duration(7_200_000)]).toEqual([
    "0.00012",
    "12.50",
    "0 B",
    "1.5 KiB",
    "1.2s",
    "2h",
  ]);
  expect([14_200, 60_000, 119_000].map(delay)).toEqual(["15s", "1m", "1m 59s"]);
});

test("a relative link names a file, and none leads out of the workspace", () => {
  const inside = ["src/a.go", "./src/x/../a.go#L3", "/workspace/src/a.go:12:3", "src/%61.go?plain=1"];
  expect(inside.map(workspacePath)).toEqual(inside.map(() => "src/a.go"));
  expect(["a.go:12", "100%", "/workspace", "a/b:c"].map(workspacePath)).toEqual(["a.go", "100%", "", "a/b:c"]);
  const outside = ["", "#token=x", "../a", "a/%2e%2e/%2e%2e/b", "/v1/me", "/workspaces/a", "//a.example", "blob:x", "tel:123"];
  expect(outside.filter((href) => workspacePath(href) !== undefined)).toEqual([]);
});

test("a text takes the direction of most of its words", () => {
  const texts = ["Parley הוא כלי טוב", "שלום means peace", "شغّل make", "Say שלום", "12 %"];
  expect(texts.map(directionOf)).toEqual(["rtl", "ltr", "rtl", "ltr", undefined]);
  expect(["Parley הוא כלי", "שלום עולם\nmake test all"].map(fieldDirection)).toEqual(["rtl", "auto"]);
  expect(passages("שלום\n\nעולם\nmake")).toEqual([
    { text: "שלום\n\nעולם\n", direction: "rtl" },
    { text: "make", direction: "ltr" },
  ]);
});

test("a mode and a link are told apart from a file's text", () => {
  const [head, end] = ["diff --git a/f b/f\n", "\n\\ No newline at end of file\n"];
  const link = `${head}new file mode 120000\n--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+a${end}`;
  const unlink = `${head}deleted file mode 120000\n@@ -1 +0,0 @@\n-a${end}`;
  const told = (change: string, diff: string) => {
    const patch = parsePatch(diff);
    return [changeOf(change, patch), patch.oldTarget, patch.newTarget, ...patch.lines.slice(1).map(({ text }) => text)].join();
  };
  expect(told("Modified", `${head}old mode 100755\nnew mode 100644\n`)).toBe("No longer executable,,");
  expect(told("Created", `${head}new file mode 100755\n@@ -0,0 +1 @@\n+new file mode 120000\n`)).toBe(
    "Created, executable,,,new file mode 120000",
  );
  expect(told("Modified", `${head}index 1..2 120000\n@@ -1 +1 @@\n-a${end}+b${end}`)).toBe("Link changed,a,b");
  expect(told("Modified", `${head}deleted file mode 100644\n@@ -1 +0,0 @@\n-x\n${link}`)).toBe("Now a link,,a,x");
  expect(told("Modified", `${unlink}${head}new file mode 100644\n@@ -0,0 +1 @@\n+x\n`)).toBe("No longer a link,a,,x");
  expect(told("Deleted", unlink)).toBe("Link deleted,a,");
});
