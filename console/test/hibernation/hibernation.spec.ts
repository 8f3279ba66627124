import { setting } from "../rig/cluster";
import { answered, button, conversation, expect, expectAccessible, say, test } from "../rig/test";

test("a hibernated session is read with no pod, and only a click or a message wakes it", async ({ page, cluster, gateway }) => {
  const state = () => cluster.kubectl(["get", "agentsession", "s", "-o=jsonpath={.status.hibernation.state}"]);
  const edit = (spec: object) => cluster.kubectl(["patch", "agentsession", "s", "--type=merge", "-p", JSON.stringify({ spec })]);
  async function hibernate() {
    await edit({ idleTimeout: "1s" });
    // These marks would keep the pod for another minute.
    await cluster.kubectl(["annotate", "pvc", "--all", ...["read", "transfer", "post"].map((mark) => `parley.dev/${mark}-until-`)]);
    await expect.poll(state).toBe("Hibernated");
    await edit({ idleTimeout: "1h" });
  }
  await cluster.apply(cluster.agent("a"), cluster.session("s", "a", { storage: { hibernateAfter: "0s" } }));
  await page.goto(gateway.link({ session: "s" }));
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, /^Attach files/).click()]);
  const buffer = await page.screenshot({ clip: { x: 0, y: 0, width: 300, height: 200 } });
  await chooser.setFiles({ name: "shot.png", buffer, mimeType: "" });
  await say(page, "Look at this.");
  await answered(page, 1);
  await page.goto("about:blank");
  await hibernate();

  const waking: string[] = [];
  page.on("request", (request) => void (/\/(files|attachments)/.test(request.url()) && waking.push(request.url())));
  await page.goto(gateway.link({ session: "s", files: "" }));
  await expect(conversation(page)).toContainText("You said:");
  await expect(page.locator(".session-bar .phase")).toHaveText("Hibernated");
  await expect(button(page, "Wake the session to show this image")).toBeVisible();
  await expectAccessible(page);
  expect([await state(), waking]).toEqual(["Hibernated", []]);

  const held = await fetch(`${setting("HOLD_RESTORE_URL")}/${cluster.namespace}/`);
  await button(page, "Wake it and show the files").click();
  await expect(page.locator(".session-bar .phase")).toHaveText("Waking");
  await expect(page.locator(".banner")).toContainText("Restoring the session from the bucket");
  await held.body?.cancel();
  await expect(conversation(page).getByRole("img", { name: "shot.png" })).toHaveJSProperty("naturalWidth", 300);
  await expect(page.locator(".session-bar .phase")).toHaveText("Idle");
  await say(page, "Thanks.");
  await answered(page, 2);
});
