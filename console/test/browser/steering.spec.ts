import { turns, using } from "../rig/cluster";
import { answered, button, conversation, expect, expectAccessible, say, test } from "../rig/test";

test("a steer waits and then shows once, and a call can be allowed for the session", async ({ page, cluster, gateway }) => {
  const list = using("bash", { command: "echo listed" });
  await cluster.script("a", [list, list, cluster.held("I will delete it all."), { text: "I will not." }]);
  await cluster.apply(cluster.agent("a", { permissions: "Ask" }), cluster.session("s", "a", turns("Tidy up.")));
  await page.goto(gateway.link({ session: "s" }));
  await button(page, "Allow for this session").click();
  await expect(conversation(page)).toContainText("I will delete it all.");
  await expect(button(page, /^bash echo listed/)).toHaveCount(2);
  await button(page, /^bash echo listed Allowed for this session by \S+$/).click();
  await expect(conversation(page)).toContainText(/Allowed for this session by \S+/);

  await expect(page.getByRole("radio", { name: "Queue" })).toBeChecked();
  await say(page, "Afterwards.");
  await page.getByRole("radio", { name: "Queue" }).press("ArrowLeft");
  await say(page, "Delete nothing.");
  await expect(page.getByRole("article")).toContainText([/Tidy up\./, /Afterwards\.Queued/, /Delete nothing\.Waiting to steer/]);
  await expectAccessible(page);
  await cluster.release();
  await answered(page, 2);
  await expect(page.getByRole("article")).toContainText([
    /delete it all\..*Steering message by \S+Delete nothing\.Steered.*I will not\./,
    /You said: Afterwards\./,
  ]);
  await expect(page.getByText("Delete nothing.")).toHaveCount(1);
  await expect(page.getByRole("radiogroup")).toHaveCount(0);
});
