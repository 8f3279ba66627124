import { readFile } from "node:fs/promises";
import { expect, test } from "@playwright/test";
import { maxAttachmentBytes, maxAttachments } from "../../src/api/attachments";
import { notePrefix } from "../../src/log/marks";
import { maxStreamedBytes } from "../../src/log/model";

test("the limits of attachments are those of the live API", async () => {
  const source = await readFile(new URL("../../../api/live/attachments.go", import.meta.url), "utf8");
  expect(source).toContain(`MaxAttachmentBytes = ${maxAttachmentBytes >> 20} << 20\n`);
  expect(source).toContain(`MaxAttachments = ${maxAttachments}\n`);
});

test("what the console assumes of the log is what the runner writes", async () => {
  const source = (path: string) => readFile(new URL(`../../../${path}`, import.meta.url), "utf8");
  expect(await source("internal/protocol/sandbox/protocol.go")).toContain(`MaxStreamBytes = ${maxStreamedBytes >> 10} << 10\n`);
  expect(await source("api/live/events.go")).toContain(`NotePrefix = "${notePrefix}"\n`);
});
