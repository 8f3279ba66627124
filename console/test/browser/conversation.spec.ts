import { turns, using } from "../rig/cluster";
import { answered, button, conversation, expect, expectAccessible, messageBox, say, test } from "../rig/test";

test("a new session streams Markdown, folds its calls, and shows its diffs and files", async ({ page, cluster, gateway }) => {
  await cluster.apply(cluster.agent("coder"));
  await cluster.script("coder", [
    { reasoning: "A file first.", ...using("bash", { command: "mkdir src; echo one > src/a.txt; echo made-$((1+1))" }) },
    cluster.held("It is **done**.\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n```sh\ncat src/a.txt\n```"),
  ]);
  await page.goto(gateway.link());
  await page.getByLabel("Name", { exact: true }).fill("first");
  await messageBox(page).fill("Make a file.");
  await button(page, "Start").click();

  await expect(conversation(page).locator(".markdown strong")).toHaveText("done");
  await expect(button(page, "Stop")).toBeVisible();
  await expect(page.getByText("made-2")).toHaveCount(0);
  await button(page, /^bash mkdir src/).click();
  await expect(page.getByText("made-2")).toBeVisible();
  await cluster.release();
  await answered(page, 1);
  await expect(page.getByRole("cell")).toHaveText(["1", "2"]);
  await expect(page.getByRole("region", { name: "1 file changed" })).toContainText(/src\/a\.txt.*Created.*\+one/);
  await expect(page.getByText("Make a file.")).toHaveCount(1);

  await page.getByRole("link", { name: "Files" }).click();
  await page.getByRole("link", { name: "src" }).click();
  await page.getByRole("link", { name: "a.txt" }).click();
  await expect(page.getByRole("region", { name: "Content" })).toHaveText("one");
  await expectAccessible(page);
  await say(page, "run: echo two > src/a.txt");
  await expect(page.getByRole("region", { name: "Content" })).toHaveText("two");
});

test("a call waits for a person, a child's too, and a turn can be stopped or dropped from the queue", async ({
  page,
  cluster,
  gateway,
}) => {
  await cluster.script("a", [using("bash", { command: "echo built" }), { text: "The child's reply." }], { system: "You are a delegate" });
  await cluster.script("a", [using("delegate_agent", { label: "builder", prompt: "Build." }), { text: "The answer." }], {
    contains: "Delegate.",
  });
  await cluster.script("a", [cluster.held("Half of it")], { contains: "Go on." });
  await cluster.apply(
    cluster.agent("a", { permissions: "Ask", delegation: {} }),
    cluster.session("s", "a", turns("run: echo denied", "Delegate.")),
  );
  await page.goto(gateway.link({ session: "s" }));

  const approval = page.getByRole("region", { name: "Approval" });
  await expect(approval).toContainText("echo denied");
  await expect(page).toHaveTitle("(1) s · Parley");
  await expectAccessible(page);
  await page.getByLabel("Reason").fill("Not today.");
  await button(page, "Deny").click();
  await expect(button(page, /^Denied bash echo denied by \S+$/)).toBeVisible();
  await expect(conversation(page)).toContainText(/was denied by .*Not today\./);

  await expect(page.locator(".child").getByRole("region", { name: "Approval" })).toContainText("echo built");
  await button(page, "Approve").click();
  await answered(page, 2);
  await expect(page.getByText("The child's reply.")).toHaveCount(0);
  await button(page, "Delegate builder").click();
  await expect(page.locator(".child")).toContainText(/echo built.*Approved.*The child's reply\./);

  await say(page, "Go on.");
  await expect(conversation(page)).toContainText("Half of it");
  await say(page, "Never mind.");
  await button(page, "Cancel").click();
  await expect(page.getByRole("article").last()).toContainText(/Never mind\..*Cancelled/);
  await button(page, "Stop").click();
  await expect(page.getByRole("article").nth(2)).toContainText(/Half of it.*Cancelled/);
});

test("fallbacks, switches and compactions are marked where they happened", async ({ page, cluster, gateway }) => {
  await cluster.script("first", [{ text: "Words that broke off", drop: true }]);
  await cluster.script("spare", [{ text: "The gist." }], { system: "You summarise", repeat: true });
  await cluster.script("spare", [{ text: "Noted." }], { repeat: true });
  await cluster.apply(
    cluster.agent("a", { providers: [cluster.provider("first"), cluster.provider("second")], workspace: undefined }),
    cluster.agent("b", {
      providers: [cluster.provider("b"), cluster.provider("spare")],
      workspace: undefined,
      context: { compactAfterTurns: 3, keepMessages: 2 },
    }),
    cluster.session("s", "a", turns("One.")),
  );
  await page.goto(gateway.link({ session: "s" }));
  await answered(page, 1);
  await expect(page.getByRole("article")).toContainText(/One\..*Fell back to second.*You said: One\./);
  await expect(page.getByText("broke off")).toHaveCount(0);
  await say(page, `Two. ${"word ".repeat(400)}`);
  await answered(page, 2);

  await button(page, /^Switch agent or model/).click();
  await page.getByRole("combobox", { name: "Agent" }).selectOption("b");
  await page.getByRole("combobox", { name: "Model" }).selectOption("spare");
  await expectAccessible(page);
  await button(page, "Switch").click();
  await expect(conversation(page)).toContainText(/Two\..*Switched from a to b on spare/);
  await say(page, "Three.");
  await say(page, "Four.");
  await answered(page, 4);
  await page.getByRole("article").last().getByRole("button", { name: "Compacted." }).click();
  await expect(conversation(page)).toContainText(/Four\..*The gist\..*Noted\./);

  await page.getByRole("link", { name: "Files" }).click();
  await expect(page.getByRole("complementary", { name: "Files" })).toContainText("has no workspace");
});

test("a reload or a lost gateway in the middle of a turn loses nothing and doubles nothing", async ({ page, cluster, gateway }) => {
  await cluster.script("a", [cluster.held("The first half")]);
  await cluster.apply(cluster.agent("a"), cluster.session("s", "a", turns("One.")));
  await page.goto(gateway.link({ session: "s" }));
  const replies = page.locator(".markdown");
  await expect(replies).toHaveText(["The first half"]);
  await messageBox(page).fill("A draft");
  await page.reload();
  await expect(replies).toHaveText(["The first half"]);
  await expect(messageBox(page)).toHaveValue("A draft");

  // The session takes this prompt, and the page never hears that it has.
  await page.route("**/turns", async (route) => void (await route.fetch()), { times: 1 });
  await say(page, "Two.");
  await expect(conversation(page)).toContainText("Queued");
  const resent = page.waitForResponse("**/turns");
  await page.reload();
  expect((await resent).ok()).toBe(true);
  await expect(replies).toHaveText(["The first half"]);

  await gateway.stop();
  await expect(page.getByText("Trying again…")).toBeVisible();
  await say(page, "Three.");
  await expect(conversation(page)).toContainText("Not sent yet");
  await cluster.release();
  await cluster.idle("s");
  await gateway.start();
  await answered(page, 3);
  await expect(replies).toHaveText(["The first half", /You said: Two\.$/, /You said: Three\.$/]);
  await expect(page.getByRole("article")).toHaveCount(3);
  await expect(page.getByText("Trying again…")).toHaveCount(0);
  expect(await cluster.requests("a")).toBe(3);
});
