import { become, button, conversation, expect, expectAccessible, test } from "../rig/test";

test.use({ permissions: ["clipboard-read", "clipboard-write"] });

test("Run now starts one run, through a double click and a lost answer, for those who may", async ({ page, cluster, gateway }) => {
  await page.goto(gateway.link());
  await page.getByRole("link", { name: "Triggers" }).click();
  await expect(page.getByRole("main")).toContainText("There are no triggers");
  await cluster.script("a", [{ text: "All is well." }, { status: 400, body: "No." }]);
  await cluster.apply(
    cluster.agent("a", { workspace: undefined }),
    cluster.trigger("nightly", "a", { schedule: { cron: "0 3 29 2 *", timeZone: "Europe/Berlin" }, prompt: "Audit." }),
  );
  const card = page.getByRole("article", { name: "nightly" });
  await expect(card).toContainText(/Ready.*Schedule 0 3 29 2 \* Europe\/Berlin.*Agenta.*Next run.*0 active, 0 waiting.*None yet/);
  await card.getByRole("link", { name: "Show runs" }).click();
  await button(page, "Run now").dblclick({ delay: 100 });
  const runs = page.getByRole("region", { name: "Latest runs" }).getByRole("listitem");
  await expect(runs).toHaveText([/^SucceededStarted by/]);

  await page.route("**/runs", async (route) => {
    if (route.request().method() !== "POST") return route.continue();
    await route.fetch();
    await route.abort();
  });
  await button(page, "Run now").click();
  await expect(card).toContainText("the run may have started");
  await page.unrouteAll({ behavior: "ignoreErrors" });
  await page.reload();
  await button(page, "Try again").click();
  await expect(card).toContainText("Created the run nightly-manual-");
  await expect(runs).toHaveText([/^Failed/, /^Succeeded/]);
  await expect(card).toContainText("Last outcomeFailed");
  expect((await cluster.kubectl(["get", "agenttriggerruns", "-o", "name"])).trim().split("\n")).toHaveLength(2);
  await expectAccessible(page);

  await runs.last().getByRole("link").click();
  await expect(conversation(page)).toContainText(/Prompt by parley:trigger:nightly.*Audit.*All is well/);
  await page.getByRole("main").getByRole("link", { name: "nightly", exact: true }).click();
  await expect(page).toHaveTitle("nightly · Parley");

  await cluster.grant("parley-user", "ada");
  const rights = page.waitForResponse("**/triggers/nightly/rights");
  await become("ada", gateway, page, { trigger: "nightly" });
  await rights;
  await expect(runs).toHaveCount(2);
  await expect(button(page, "Run now")).toHaveCount(0);
  await become("nobody", gateway, page, { trigger: "" });
  await expect(page.getByRole("main")).toContainText(`You may not list the triggers in ${cluster.namespace}`);
});

test("the copied command makes a trigger ready, and an event's text stays text", async ({ page, cluster, gateway }) => {
  const webhook = { tokenSecretRef: { name: "hook", key: "token" }, filter: "has(body.title)", subject: "body.title" };
  const token = "a-token-that-is-long-enough-for-a-webhook";
  await cluster.kubectl(["create", "secret", "generic", "hook", `--from-literal=token=${token}`]);
  await cluster.apply(
    cluster.agent("a", { workspace: undefined }),
    cluster.trigger("alerts", "a", { webhook, prompt: "Look at {{ body.title }}.", suspend: true }),
  );
  await page.goto(gateway.link({ trigger: "" }));
  const card = page.getByRole("article", { name: "alerts" });
  await expect(card).toContainText(/Not readySuspendedSecretNotGranted/);
  await expectAccessible(page);
  await button(page, "Copy the command").click();
  await expect(button(page, "Copied")).toBeVisible();
  const copied = () => page.evaluate<string>("navigator.clipboard.readText()");
  for (const command of (await copied()).split(" && ")) {
    const [program, ...args] = command.split(" ");
    expect(program).toBe("kubectl");
    await cluster.kubectl(args);
  }
  await expect(card).toContainText("ReadySuspended");

  await card.getByRole("link", { name: "alerts" }).click();
  await button(page, "Copy the webhook's URL").click();
  await expect(button(page, "Copied")).toBeVisible();
  const url = await copied();
  const title = "<img src=x> **bold** [link](https://example.com)";
  for (const body of [{ title }, { other: 1 }]) {
    const answer = await fetch(url, { method: "POST", headers: { Authorization: `Bearer ${token}` }, body: JSON.stringify(body) });
    expect(answer.ok, await answer.text()).toBe(true);
  }
  await expect(card).toContainText("0 active, 1 waiting");
  const runs = page.getByRole("region", { name: "Latest runs" });
  await expect(runs).toContainText(title);
  await expect(runs.locator("img, a")).toHaveCount(0);
  await expect(page.getByRole("region", { name: "Latest skips" }).getByRole("listitem")).toHaveText([/^Skipped.*filter/i]);
});
