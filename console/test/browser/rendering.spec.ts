import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { gunzipSync } from "node:zlib";
import type { Locator } from "@playwright/test";
import { setting, turns, using } from "../rig/cluster";
import { answered, button, conversation, expect, expectAccessible, messageBox, say, test } from "../rig/test";

test.use({ viewport: { width: 390, height: 844 } });

/** Returns some of an element's words in the order in which they are drawn, from left to right. They must be on one line. */
function drawn(element: Locator, ...words: string[]): Promise<string[]> {
  return element.evaluate((root, words) => {
    const lefts = new Map<string, number>();
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    for (let node = walker.nextNode(); node; node = walker.nextNode()) {
      for (const word of words) {
        const at = node.textContent?.indexOf(word) ?? -1;
        if (at < 0) continue;
        const range = new Range();
        range.setStart(node, at);
        range.setEnd(node, at + word.length);
        lefts.set(word, range.getBoundingClientRect().left);
      }
    }
    return [...lefts].sort((a, b) => a[1] - b[1]).map(([word]) => word);
  }, words);
}

test("prose, tables, tasks, links and changed files read as they were meant", async ({ page, cluster, gateway }) => {
  const sentence = "The worker retries at once when the shift overflows";
  const answer = [
    "Parley מריץ את הבדיקות היום.",
    "شغّل الأمر `make -j` ثم انتظر.",
    "- אחת Go שתיים\n- שלוש ארבע\n- An English item.",
    "> ציטוט עם Latin באמצע.",
    `|Name|Cause|Fix|Owner|State|\n|-|-|-|-|-|\n|retry delay|${sentence}|${sentence}|the payments team|in review|`,
    "|Fits|Here|\n|-|-:|\n|yes|1|",
    "- [x] Read [the script](./a:1)\n- [ ] Run it\n- \\[ ] No task",
  ];
  await cluster.script("a", [
    using("bash", { command: "echo hello > a; echo text > c" }),
    { text: "Written." },
    using("bash", { command: "chmod +x a; ln -s a b; ln -sf a c; touch d" }),
    { text: answer.join("\n\n") },
    using("edit_file", { path: "a", old_text: "hello", new_text: "mv אחת שתיים" }),
  ]);
  await cluster.apply(
    cluster.agent("a", { tools: { alwaysAsk: ["edit_file"] } }),
    cluster.agent("talker", { workspace: undefined }),
    cluster.session("s", "a", turns("Write.", "תריץ את make עכשיו\nThen stop.", "Edit.")),
  );
  await page.goto(gateway.link({ session: "s" }));
  const approval = page.getByRole("region", { name: "Approval" });
  expect(await drawn(approval, "mv", "אחת", "שתיים")).toEqual(["mv", "אחת", "שתיים"]);
  const reply = page.locator(".markdown").nth(1);
  expect(await drawn(page.locator(".said").nth(1), "תריץ", "make", "עכשיו")).toEqual(["עכשיו", "make", "תריץ"]);
  expect(await drawn(reply, "Parley", "מריץ", "היום")).toEqual(["היום", "מריץ", "Parley"]);
  expect(await drawn(reply, "شغّل", "make", "-j", "انتظر")).toEqual(["انتظر", "make", "-j", "شغّل"]);
  expect(await drawn(reply, "אחת", "Go", "שתיים")).toEqual(["שתיים", "Go", "אחת"]);
  expect(await drawn(reply.getByText("An English item."), "An", ".")).toEqual(["An", "."]);
  await messageBox(page).fill("Parley הוא כלי טוב");
  await expect(messageBox(page)).toHaveCSS("direction", "rtl");

  await expect(reply.getByText("Scroll sideways")).toHaveCount(1);
  expect((await reply.getByRole("cell", { name: sentence }).first().boundingBox())?.width).toBeGreaterThan(180);
  await expect(reply.getByRole("checkbox")).toHaveCount(2);
  await expect(reply.getByRole("checkbox", { checked: true })).toHaveCount(1);
  await expect(page.getByRole("region", { name: "4 files changed" }).getByRole("button")).toHaveText([
    "aMade executable",
    "b → aLink created",
    "c → aNow a link+0 −1",
    "dCreated",
  ]);
  await expectAccessible(page);

  await button(page, "Stop").click();
  await expect(button(page, /^Not run edit_file/)).toBeVisible();
  await reply.getByRole("link", { name: "the script" }).click();
  const content = page.getByRole("region", { name: "Content" });
  await expect(content).toHaveText("hello");

  await cluster.kubectl(["patch", "agentsession/s", "--type=merge", "-p", '{"spec":{"agentRef":{"name":"talker"}}}']);
  await expect(content).toContainText("are kept. Switch to an agent");
  await cluster.kubectl(["patch", "agentsession/s", "--type=merge", "-p", '{"spec":{"closed":true}}']);
  await expect(content).toContainText(`To get them, export the session:kubectl parley export -n ${cluster.namespace} s s.tar.gz`);
  const place = ["--kubeconfig", setting("TEST_KUBECONFIG"), "-n", cluster.namespace];
  const { stdout } = await promisify(execFile)("kubectl-parley", ["export", ...place, "s"], { encoding: "buffer" });
  expect(gunzipSync(stdout).toString()).toContain("workspace/d\0");
});

test("output is followed, and a stop, a fallback and a wait are called what they are", async ({ page, cluster, gateway }) => {
  const command =
    "seq 30000; until [ -e more ]; do sleep 0.05; done; seq 30001 40000; until [ -e most ]; do sleep 0.05; done; seq 200000; sleep 600";
  await cluster.script("dead", [{ status: 401 }], { repeat: true });
  await cluster.script("spare", [
    { text: "Here." },
    using("bash", { command }),
    { status: 429, header: { "Retry-After": "600" }, body: '{"error":{"message":"Slow down"}}' },
  ]);
  await cluster.apply(
    cluster.agent("a", { providers: [cluster.provider("dead"), cluster.provider("spare", { maxAttempts: 2 })] }),
    cluster.session("s", "a", turns("One.", "Print.")),
  );
  await page.goto(gateway.link({ session: "s" }));
  await answered(page, 1);
  await expect(page.getByRole("article").nth(1)).toContainText(/Trying dead \S+ again.*Fell back to spare/);

  await button(page, /^bash/).click();
  const output = page.locator(".output").last();
  const touch = (name: string) =>
    page.request.post(`${gateway.url}/v1/sessions/s/files/${name}`, {
      headers: { Authorization: `Bearer ${gateway.token}`, "Content-Type": "application/octet-stream" },
      data: "x",
      failOnStatusCode: true,
    });
  async function expectAtEnd(text: RegExp) {
    await expect(output).toHaveText(text);
    await expect.poll(() => output.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight)).toBeLessThan(2);
    await expect(output).toBeInViewport({ ratio: 0.99 });
  }
  await expectAtEnd(/30000\s*$/);
  await touch("more");
  await expectAtEnd(/40000\s*$/);
  // What the user has scrolled up to read stays, until they return to the end.
  const scrollTo = (top: number) =>
    output.evaluate((box, top) => {
      box.scrollTo({ top });
      return new Promise((resolve) => box.addEventListener("scroll", () => requestAnimationFrame(resolve), { once: true }));
    }, top);
  await scrollTo(0);
  await touch("most");
  await expect(conversation(page)).toContainText("Only the first 256 KiB");
  await expect(output).toHaveText(/40000\s*$/);
  await scrollTo(1e6);
  await expectAtEnd(/6871\s+68$/);
  await button(page, "Stop").click();
  await expect(button(page, /^Stopped bash/)).toBeVisible();
  await expectAtEnd(/stopped before it ended$/);

  await say(page, "Wait.");
  await expect(conversation(page)).toContainText(/Retrying spare after 10m \(attempt 2 of 2\).*Slow down.*Trying the model again in/);
  await expectAccessible(page);

  await page.getByRole("link", { name: "Sessions" }).click();
  const rows = page.getByRole("navigation", { name: "Sessions" }).getByRole("listitem");
  await page.getByLabel("Filter sessions").fill("breaker");
  await expect(rows).toHaveCount(0);
  await page.getByLabel("Filter sessions").fill("fallback shared");
  await expect(rows).toHaveCount(1);
});
