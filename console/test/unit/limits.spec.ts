import { readFile } from "node:fs/promises";
import { expect, test } from "@playwright/test";
import { maxAttachmentBytes, maxAttachments } from "../../src/api/attachments";

test("the limits of attachments are those of the live API", async () => {
  const source = await readFile(new URL("../../../api/live/attachments.go", import.meta.url), "utf8");
  expect(source).toContain(`MaxAttachmentBytes = ${maxAttachmentBytes >> 20} << 20\n`);
  expect(source).toContain(`MaxAttachments = ${maxAttachments}\n`);
});
