import type { Locator, Page } from "@playwright/test";
import { turns, using } from "../rig/cluster";
import { answered, become, button, conversation, expect, expectAccessible, messageBox, say, test } from "../rig/test";

const row = (page: Page, name: string) => page.getByRole("navigation", { name: "Sessions" }).locator(`a[href$="session=${name}"]`);
const kept = (page: Page) => page.evaluate(() => JSON.stringify([sessionStorage, localStorage]));

async function middle(control: Locator): Promise<[x: number, y: number]> {
  await control.hover();
  const { x = 0, y = 0, width = 0, height = 0 } = (await control.boundingBox()) ?? {};
  return [x + width / 2, y + height / 2];
}

async function switchTo(page: Page, field: "Agent" | "Model", option: string) {
  await button(page, /^Switch agent or model/).click();
  await page.getByRole("combobox", { name: field }).selectOption(option);
  await button(page, "Switch").click();
}

test.describe("with a touch screen", () => {
  const desktop = { width: 1280, height: 600 };
  test.use({ hasTouch: true, viewport: desktop });

  test("commands hold no connection, take no stray click, and leave the user where they are", async ({
    page,
    context,
    cluster,
    gateway,
  }) => {
    await cluster.script("a", [{ ...cluster.held("Thinking"), ...using("bash", { command: "echo one" }) }], { contains: "Think." });
    await cluster.apply(
      cluster.agent("a", { permissions: "Ask", providers: [cluster.provider("a"), cluster.provider("spare")] }),
      cluster.agent("b"),
      cluster.session("s", "a", turns("Think.", "Same.", "Same.")),
      cluster.session("t", "a", turns("run: echo two")),
    );
    // The two windows' streams take four connections, and two switches that waited would take the rest.
    const other = await context.newPage();
    await other.goto(gateway.link({ session: "t" }));
    await page.goto(gateway.link({ session: "s" }));
    await expect(button(other, "Approve")).toBeVisible();
    await expect(conversation(page)).toContainText("Thinking");
    expect(page.url()).toBe(`${gateway.url}/#namespace=${cluster.namespace}&session=s`);
    await switchTo(page, "Model", "spare");
    await switchTo(other, "Agent", "b");
    await expect(other.getByText("Switching to b when this turn ends.")).toBeVisible();
    await page.reload();
    await expect(page.getByText("Switching to spare when this turn ends or asks for approval.")).toBeVisible();
    await expect(page.getByText("Permissions: Ask first")).toBeVisible();
    await button(other, "Approve").click();
    await expect(conversation(other)).toContainText("Switched from a to b");
    await expect(other.getByText("Permissions: Full")).toBeVisible();
    await other.close();

    // A complaint covers nothing, and goes with the control that it is about.
    await page.route("**/withdraw-switch", (route) => route.abort(), { times: 1 });
    await button(page, "Withdraw the switch").click();
    const complaint = await page.getByRole("alert").filter({ hasText: "Could not withdraw the switch" }).boundingBox();
    expect((await page.getByRole("main").boundingBox())?.y).toBeGreaterThanOrEqual((complaint?.y ?? 0) + (complaint?.height ?? Infinity));
    await expectAccessible(page);
    await cluster.kubectl(["patch", "agentsession", "s", "--type=merge", "-p", '{"spec":{"providers":null}}']);
    await expect(page.getByRole("alert")).toHaveCount(0);

    await cluster.release();
    await page.getByLabel("Reason").fill("Not today.");
    await page.reload();
    await expect(page.getByLabel("Reason")).toHaveValue("Not today.");

    // The other prompt's button is under the pointer by the second click, however slow the double click is.
    const cancels: string[] = [];
    page.on("request", (request) => /cancel|suspend/.test(request.url()) && cancels.push(request.url()));
    const cancel = button(page, "Cancel");
    const place = await middle(cancel.last());
    await page.mouse.click(...place);
    await expect(cancel).toHaveCount(1);
    await page.mouse.move(...(await middle(cancel)));
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    expect(await middle(cancel)).toEqual([place[0], expect.closeTo(place[1], -1)]);

    await page.setViewportSize({ width: 390, height: 800 });
    const more = await middle(button(page, "More actions"));
    await page.touchscreen.tap(...more);
    await expect(button(page, "Suspend")).toBeVisible();
    await page.touchscreen.tap(...more);
    await expect(button(page, "Suspend")).toBeHidden();
    await page.setViewportSize(desktop);

    const moved = page.waitForURL(/session=t$/);
    await page.route("**/sessions/s", (route) => moved.then(() => route.continue()), { times: 1 });
    const deleted = page.waitForResponse("**/sessions/s");
    await button(page, "More actions").click();
    await button(page, "Delete…").click();
    await button(page, "Delete the session").click();
    await row(page, "t").click();
    await deleted;
    await expect(row(page, "s")).toHaveCount(0);
    await expect(page).toHaveTitle("t · Parley");
    expect(cancels).toHaveLength(1);
  });
});

test("what a user has written is kept whole, sent once, and kept from the next user", async ({ page, context, cluster, gateway }) => {
  await Promise.all([cluster.grant("parley-user", "ada"), cluster.grant("parley-user", "bob")]);
  await cluster.script("a", [{ status: 400, body: '{"error":{"message":"No."}}' }]);
  await cluster.apply(cluster.agent("a", { workspace: undefined }));
  page.on("dialog", (dialog) => void dialog.accept());
  await become("ada", gateway, page, { new: "" });
  const name = page.getByLabel("Name", { exact: true });
  await page.getByLabel("Permissions").selectOption("Read only");
  await name.pressSequentially("My Session");
  await messageBox(page).fill("One.");
  await button(page, "Start").click();
  await expect(name).toBeFocused();
  await page.getByRole("link", { name: "Usage" }).click();
  await page.goBack();
  await expect(name).toHaveValue("My Session");
  await expect(name).toHaveAccessibleDescription(/^Use up to 63 lower-case letters/);
  await expect(page.getByRole("alert")).toHaveCount(1);
  await name.clear();

  await page.route("**/sessions", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button(page, "Start").click();
  await expect(page.getByRole("alert")).toContainText("will not make a second one");
  await page.reload();
  await button(page, "Start").click();
  await expect(page.getByText("Permissions: Read only")).toBeVisible();
  await button(page, "Send again").dblclick();
  await answered(page, 1);
  const sessions = page.getByRole("navigation", { name: "Sessions" }).getByRole("listitem");
  await expect(sessions).toHaveCount(1);
  // The log can show an answer before its post has one, and the page holds the prompt until then.
  await expect.poll(() => kept(page)).not.toContain("One.");

  // The session takes this prompt and is busy with it, but the page hears nothing, so a withdrawal has to stop it.
  await cluster.script("a", [cluster.held("Busy")], { contains: "Mistake." });
  await page.route("**/events?*", (route) => route.abort());
  await page.reload();
  await page.route("**/turns", (route) => route.fetch().then(() => route.abort()));
  await say(page, "Mistake.");
  await expect(sessions).toContainText("Running");
  await button(page, "Withdraw").click();
  await expect(sessions).toContainText("Idle");
  await page.unrouteAll({ behavior: "ignoreErrors" });
  await expect(conversation(page)).toContainText(/Mistake\..*Cancelled/);

  await context.setOffline(true);
  await say(page, "Tow.");
  await button(page, "Edit").click();
  await expect(messageBox(page)).toHaveValue("Tow.");
  await say(page, "Two.");
  await page.goto(gateway.link({ namespace: "kube-public" }));
  await expect(page.getByText("Waiting to be sent: 1 message")).toBeVisible();
  await page.route("**/*turn{,s}", (route) => route.abort());
  await context.setOffline(false);
  await page.reload();
  await expect(page.getByText("Waiting to be sent: 1 message")).toBeVisible();
  await page.unrouteAll();
  await expect(page.getByText("Waiting to be sent")).toHaveCount(0);
  await page.goBack();
  await expect(page.getByRole("article")).toHaveText([/One\..*Failed/, /You said: One\./, /Mistake\./, /You said: Two\./]);

  await messageBox(page).fill("A secret.");
  await page.getByRole("link", { name: "New session" }).click();
  await expect(page.getByLabel("Permissions")).toHaveValue("");
  await messageBox(page).fill("A secret.");
  await become("bob", gateway, page, { new: "" });
  await expect(messageBox(page)).toHaveValue("");
  expect(await kept(page)).not.toContain("secret");

  // A tab that is on another page at the sign-out gets no message.
  await messageBox(page).fill("A secret.");
  await page.goto(`${gateway.url}/licenses.txt`);
  const other = await context.newPage();
  await other.goto(gateway.link());
  await button(other, "Sign out").click();
  await expect(other.getByLabel("Token")).toBeVisible();
  await page.goBack();
  await expect(page.getByLabel("Token")).toBeVisible();
  expect(await kept(page)).not.toMatch(/secret|token/);
});
