import { mkdir, readFile, writeFile } from "node:fs/promises";
import type { Page } from "@playwright/test";
import { turns, using } from "../rig/cluster";
import { answered, button, conversation, expect, expectAccessible, messageBox, test } from "../rig/test";

async function pick(page: Page, label: string | RegExp, files: string | Record<string, Buffer>) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, label).click()]);
  await chooser.setFiles(
    typeof files === "string" ? files : Object.entries(files).map(([name, buffer]) => ({ name, buffer, mimeType: "" })),
  );
}

/** Pastes or drops a file, which has its text and then so many zeros. */
function offer(page: Page, how: "paste" | "drop", name: string, text: string, zeros = 0) {
  return messageBox(page).evaluate(
    (box, { how, name, text, zeros }) => {
      const data = new DataTransfer();
      data.items.add(new File([text, new ArrayBuffer(zeros)], name));
      const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
      box.dispatchEvent(how === "paste" ? new ClipboardEvent(how, init) : new DragEvent(how, init));
    },
    { how, name, text, zeros },
  );
}

test("files are attached by a button, a paste and a drop, and only a raster image is shown", async ({ page, cluster, gateway }) => {
  await cluster.apply(cluster.agent("a"));
  await page.goto(gateway.link());
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" onload="offend('attachment')"/>`;
  await pick(page, /^Attach files/, { "shot.txt": await page.screenshot({ clip: { x: 0, y: 0, width: 300, height: 200 } }) });
  await offer(page, "drop", "drawing.png", svg);
  await button(page, "Start").click();
  await answered(page, 1);
  await expect(conversation(page)).toContainText("See what is attached.");
  await expect(conversation(page).getByRole("img", { name: "shot.txt" })).toHaveJSProperty("naturalWidth", 300);
  await expect(conversation(page).locator(".picture")).toHaveCount(1);
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, /^Download drawing\.png/).click()]);
  expect([download.suggestedFilename(), await readFile(await download.path(), "utf8")]).toEqual(["drawing.png", svg]);

  await offer(page, "paste", "huge.bin", "x", 32 << 20);
  await expect(page.getByRole("alert")).toHaveText("huge.bin is over the limit of 32 MiB for one file.");
  await page.route("**/attachments?*", (route) => route.abort(), { times: 1 });
  await offer(page, "paste", "notes.txt", "Remember.");
  await expect(page.getByRole("alert")).toContainText("The gateway cannot be reached.");
  await expectAccessible(page);
  await button(page, "Try again").click();
  await offer(page, "drop", "wrong.txt", "Not this.");
  await button(page, "Remove wrong.txt").click();
  await expect(page.getByRole("progressbar")).toHaveCount(0);
  await page.reload();

  // The session takes this prompt, and the page never hears that it has.
  await page.route("**/turns", async (route) => void (await route.fetch()), { times: 1 });
  await messageBox(page).fill("Read it.");
  await button(page, "Send").click();
  await answered(page, 2);
  const resent = page.waitForResponse("**/turns");
  await page.reload();
  expect((await resent).ok()).toBe(true);
  await expect(page.getByRole("article")).toHaveCount(2);
  await expect(page.getByRole("article").last().getByLabel("Attachments").getByRole("listitem")).toHaveText(["Download notes.txt 9 B"]);
});

test("files and folders are copied into the workspace, and a tool's image is shown", async ({ page, cluster, gateway }, info) => {
  await cluster.script("a", [using("read_file", { path: "shot.png" })], { contains: "Look." });
  await cluster.apply(cluster.agent("a"), cluster.session("s", "a", turns("One.")));
  await page.goto(gateway.link({ session: "s", files: "" }));
  const pane = page.getByRole("complementary", { name: "Files" });
  await pick(page, "Upload files", { "shot.png": Buffer.from("old") });
  await expect(pane.getByRole("listitem")).toHaveText(["shot.png3 B"]);
  await pick(page, "Upload files", { "shot.png": await page.screenshot({ clip: { x: 0, y: 0, width: 300, height: 200 } }) });
  await button(page, "Replace").click();
  await expect(pane.getByRole("listitem")).toHaveText([/KiB/]);

  await mkdir(info.outputPath("src/deep"), { recursive: true });
  for (const name of ["src/a", "src/deep/b #1"]) await writeFile(info.outputPath(name), name);
  await pick(page, "Upload a folder", info.outputPath("src"));
  await expect(pane).toContainText("Uploaded 2 files.");
  for (const name of ["src", "deep", "b #1"]) await pane.getByRole("link", { name }).click();
  await expect(page.getByRole("region", { name: "Content" })).toHaveText("src/deep/b #1");

  await messageBox(page).fill("Look.");
  await button(page, "Send").click();
  await expect(conversation(page).locator(".step img")).toHaveJSProperty("naturalWidth", 300);
});
