import type { Page } from "@playwright/test";
import { using } from "../rig/cluster";
import type { Gateway } from "../rig/gateway";
import { answered, button, conversation, expect, expectAccessible, messageBox, say, test } from "../rig/test";

const rows = (page: Page) => page.getByRole("navigation", { name: "Sessions" }).getByRole("listitem");

/** Signs in as another user, at the same address. */
async function become(user: string, gateway: Gateway, page: Page, place: Record<string, string>) {
  await page.goto("about:blank");
  await gateway.stop();
  await gateway.start(`--as=${user}`);
  await page.goto(gateway.link(place));
}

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
  await look(page, "new");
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

  await become("eve", gateway, page, { session: "plans" });
  await expect(page.getByRole("region", { name: "Approval" })).toContainText("echo checked");
  await expect(page.getByRole("main")).not.toContainText("secret");
  await expectAccessible(page);
  await look(page, "locked");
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
  await look(page, "share");
  await button(page, "Save").click();
  await expect(rows(page).first()).toContainText("Shared with 1");
  await look(page, "owner");

  await become("bob", gateway, page, { session: "plans" });
  await say(page, "And then?");
  await expect(conversation(page)).toContainText("Thinking");
  await button(page, /^Stop/).click();
  await expect(conversation(page)).toContainText(/Prompt by ada.*by eve.*Prompt by bob.*Cancelled by bob/);
  await expect(button(page, "Share")).toHaveCount(0);
  await look(page, "authors");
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
  await cluster.apply(
    record(2, "ada", "coder", 4),
    record(2, "bob", "coder", 2.5),
    record(3, "ada", "reviewer", 1),
    record(20, "", "reviewer", 3),
    record(40, "bob", "coder", 100),
    resource("AgentBudget", "daily", { spec: { period: "Day", cost: "50", tokens: 2_000_000 } }),
  );
  await cluster.kubectl(["wait", "--for=condition=Ready", "--timeout=5m", "agentbudget/daily"]);
  await page.goto(gateway.link());
  await page.getByRole("link", { name: "Usage" }).click();
  const totals = page.getByRole("region", { name: "Totals" }).getByRole("row");
  await expect(totals).toHaveText([/^User/, /^ada.*5\.00$/, /^\(unknown author\).*3\.00$/, /^bob.*2\.50$/, /^Total.*10,500.*10\.50$/]);
  await expect(page.getByRole("img", { name: /chart of cost by day/ }).locator("rect")).toHaveCount(4);
  await button(page, /^Cost by day/).click();
  const daily = page.getByRole("region", { name: "Figures by day" }).getByRole("row");
  await expect(daily.nth(1).getByRole("cell")).toHaveText(["4.00", "0.00", "2.50", "6.50"]);
  await expect(page.getByRole("region", { name: "Budgets" })).toContainText(/daily.*Resets.*Cost: 0\.00 of 50\.00 spent.*50\.00 left/);
  await expectAccessible(page);
  await look(page, "usage");

  await page.getByLabel("Group by").selectOption("Agent");
  await page.getByLabel("Range").selectOption("7 days");
  await expect(totals).toHaveText([/^Agent/, /^coder.*6\.50$/, /^reviewer.*1\.00$/, /^Total/]);
});

async function look(page: Page, name: string) {
  for (const [w, h, size] of [
    [1280, 900, "wide"],
    [375, 812, "phone"],
  ] as const) {
    await page.setViewportSize({ width: w, height: h });
    for (const colorScheme of ["dark", "light"] as const) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `/tmp/web20-shots/${name}-${size}-${colorScheme}.png`, animations: "disabled" });
    }
  }
  await page.setViewportSize({ width: 1280, height: 720 });
}
