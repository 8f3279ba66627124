import type { Page } from "@playwright/test";
import { using } from "../rig/cluster";
import { answered, become, button, conversation, expect, expectAccessible, messageBox, say, test } from "../rig/test";

const rows = (page: Page) => page.getByRole("navigation", { name: "Sessions" }).getByRole("listitem");

test("a session is private until it is shared, and an approver sees only its waiting call", async ({ page, cluster, gateway }) => {
  await cluster.grant("parley-user", "ada");
  await cluster.grant("parley-user", "bob");
  await cluster.grant("parley-approver", "eve");
  await cluster.script("a", [using("bash", { command: "echo checked" }), { text: "Done." }, cluster.held("Thinking")]);
  await cluster.apply(cluster.agent("a", { permissions: "Ask" }));
  await become("ada", gateway, page, { new: "" });
  await expect(page.getByLabel("Visibility")).toHaveAccessibleDescription(/^Only you/);
  await page.getByLabel("Name", { exact: true }).fill("plans");
  await messageBox(page).fill("A secret plan.");
  await button(page, "Start").click();
  await expect(button(page, "Approve")).toBeVisible();
  await page.getByRole("link", { name: "New session" }).click();
  await page.getByLabel("Visibility").selectOption("Shared");
  await page.getByLabel("Name", { exact: true }).fill("open");
  await button(page, "Start").click();
  await expect(rows(page)).toHaveText([/^plans.*Private$/, /^open.*Shared$/]);

  const refusals: string[] = [];
  page.on("response", (response) => response.status() >= 400 && refusals.push(response.url()));
  await become("bob", gateway, page, { session: "plans" });
  await expect(page.getByText("This session is private")).toBeVisible();
  await expect(rows(page)).toHaveText([/^open/, /^plans.*Locked. Owner: ada$/]);
  await expect(page.getByRole("main")).not.toContainText(/secret|echo/);
  await expect(page).toHaveTitle("plans · Parley");

  await become("eve", gateway, page, { session: "plans" });
  await expect(page.getByRole("region", { name: "Approval" })).toContainText("echo checked");
  await expect(page.getByRole("main")).not.toContainText("secret");
  await expect(rows(page)).toHaveText([/^plans/, /^open/]);
  await expect(page).toHaveTitle("(1) plans · Parley");
  await expectAccessible(page);
  await page.getByLabel("Reason").fill("Harmless.");
  await button(page, "Approve").click();
  await expect(page.getByRole("main")).toContainText("Idle");
  await expect(page.getByRole("region", { name: "Approval" })).toHaveCount(0);
  expect(refusals).toEqual([]);

  await become("ada", gateway, page, { session: "plans" });
  await answered(page, 1);
  await button(page, "Share").press("Enter");
  await expect(page.getByLabel("Users and groups")).toBeFocused();
  await page.keyboard.type("bob");
  await expect(page.getByRole("dialog")).toContainText("disconnects the session from the owner's memory");
  await expectAccessible(page);
  await button(page, "Save").click();
  await expect(rows(page).first()).toContainText("Shared with 1");

  await become("bob", gateway, page, { session: "plans" });
  await say(page, "And then?");
  await expect(conversation(page)).toContainText("Thinking");
  await button(page, /^Stop/).click();
  await expect(conversation(page)).toContainText(/Prompt by ada.*by eve.*Prompt by bob.*Cancelled by bob/);
  await expect(button(page, "Share")).toHaveCount(0);
});

test("a private session's prompt is held until it is accepted, and runs once, on the chosen agent", async ({ page, cluster, gateway }) => {
  await cluster.grant("parley-user", "ada");
  await cluster.script("a", [cluster.held("Busy")], { contains: "Two." });
  await cluster.apply(cluster.agent("a", { workspace: undefined }), cluster.agent("b", { workspace: undefined }));
  await become("ada", gateway, page, { new: "" });
  await page.getByLabel("Name", { exact: true }).fill("s");
  await messageBox(page).fill("One.");
  await button(page, "Start").click();
  await answered(page, 1);

  await page.route("**/turns", (route) => route.abort());
  await say(page, "Two.");
  await expect(conversation(page)).toContainText("Not sent yet");
  await page.getByRole("link", { name: "Usage" }).click();
  const asked: string[] = [];
  page.on("dialog", (dialog) => {
    asked.push(dialog.type());
    void dialog.accept();
  });
  await page.reload();
  await page.unrouteAll();
  await expect(rows(page)).toContainText("Running");
  expect(asked).toEqual(["beforeunload"]);

  await rows(page).getByRole("link").click();
  await expect(conversation(page)).toContainText("Busy");
  await button(page, /^Switch agent or model/).click();
  await page.getByRole("combobox", { name: "Agent" }).selectOption("b");
  await button(page, "Switch").click();
  await expect(page.getByText("Switching to b")).toBeVisible();
  await say(page, "Only for b.");
  await expect(conversation(page)).toContainText("Queued");
  await button(page, "Withdraw the switch").click();
  await expect(page.getByText("Switching to b")).toHaveCount(0);
  await cluster.release();
  await expect(page.getByRole("article")).toHaveText([/One\./, /Two\./, /Only for b\..*Rejected/]);
  expect(await cluster.requests("a")).toBe(2);
  expect(await cluster.kubectl(["get", "agentsessions", "-o", "json"])).not.toMatch(/One\.|Two\.|Only for/);
});

test("the usage page adds up the ledger by user, Agent or model, and shows the budgets", async ({ page, cluster, gateway }) => {
  const resource = (kind: string, name: string, rest: object, labels = {}) => ({
    apiVersion: "parley.dev/v1alpha1",
    kind,
    metadata: { name, labels },
    ...rest,
  });
  function record(daysAgo: number, user: string, agent: string, cost: number) {
    const day = new Date(Date.now() - daysAgo * 86_400_000).toISOString().slice(0, 10);
    const usage = { inputTokens: cost * 1000, outputTokens: 0, totalTokens: cost * 1000, modelCalls: 1, cost: String(cost) };
    const labels = { "parley.dev/day": day.replaceAll("-", "") };
    return resource("AgentUsage", `${day}-${user}-${agent}`, { day, user, agent, model: "large", usage }, labels);
  }
  const priced = cluster.provider("coder", { price: { inputPerMillion: "1000", outputPerMillion: "1000" } });
  await cluster.grant("parley-user", "ada");
  await cluster.script("coder", [{ text: "Done.", usage: { input: 800, output: 100 } }]);
  await cluster.apply(
    record(2, "ada", "coder", 4),
    record(2, "bob", "coder", 2.5),
    record(3, "ada", "reviewer", 1),
    record(20, "", "reviewer", 3),
    record(40, "bob", "coder", 100),
    cluster.agent("coder", { workspace: undefined, providers: [priced] }),
    resource("AgentBudget", "daily", { spec: { period: "Day", cost: "50", tokens: 2_000_000 } }),
    resource("AgentBudget", "each-user", { spec: { period: "Day", per: "User", cost: "1" } }),
  );
  await cluster.kubectl(["wait", "--for=condition=Ready", "--timeout=5m", "agentbudgets", "--all"]);
  await become("ada", gateway, page, { new: "" });
  await messageBox(page).fill("Spend.");
  await button(page, "Start").click();
  await answered(page, 1);
  await page.getByRole("link", { name: "Usage" }).click();
  const totals = page.getByRole("region", { name: "Totals" }).getByRole("row");
  const budgets = page.getByRole("region", { name: "Budgets" }).getByRole("listitem");
  await expect(async () => {
    await button(page, "Refresh").click();
    const soon = { timeout: 1000 };
    await expect(totals).toHaveText([/^User/, /^ada.*5\.90$/, /^\(unknown.*3\.00$/, /^bob.*2\.50$/, /^Total.*11,400.*11\.40$/], soon);
    await expect(budgets).toHaveText([/^daily.*Resets.*0\.90 of 50\.00 spent49\.10 left/, /^each-user.*adaCost: 0\.90 of 1\.00/], soon);
  }).toPass();
  await expect(budgets.locator(".nearly")).toHaveCount(1);
  await expect(page.getByRole("img", { name: /chart of cost by day/ }).locator("rect")).toHaveCount(5);
  await button(page, /^Cost by day/).click();
  const daily = page.getByRole("region", { name: "Figures by day" }).getByRole("row");
  await expect(daily.nth(2).getByRole("cell")).toHaveText(["4.00", "0.00", "2.50", "6.50"]);
  await expectAccessible(page);

  await page.getByLabel("Group by").selectOption("Agent");
  await page.getByLabel("Range").selectOption("7 days");
  await expect(totals).toHaveText([/^Agent/, /^coder.*7\.40$/, /^reviewer.*1\.00$/, /^Total/]);
});
