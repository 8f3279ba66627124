// The pictures in docs/images. The model's words are scripted here; the calls run, and the diff is real.

import type { Page } from "@playwright/test";
import { type Reply, turns, using } from "../rig/cluster";
import { button, expect, test } from "../rig/test";

test.use({ namespace: "payments", viewport: { width: 1280, height: 960 }, deviceScaleFactor: 1.5, locale: "en-GB", timezoneId: "UTC" });

const source = `package retry

import "time"

const maxDelay = 30 * time.Second

// Delay is the wait before an attempt.
func Delay(attempt int) time.Duration {
	delay := 100 * time.Millisecond << attempt
	return min(delay, maxDelay)
}
`;

const said = (text: string, reply: Reply = {}): Reply => ({ text, usage: { input: 9200, output: 310 }, ...reply });

async function shoot(page: Page, name: string) {
  await page.evaluate(() => document.fonts.ready);
  await page.screenshot({ path: `../docs/images/console-${name}.png`, animations: "disabled" });
}

test("a conversation", async ({ page, cluster, gateway }) => {
  const provider = (name: string, more = {}) =>
    cluster.provider(name, { price: { inputPerMillion: "3", outputPerMillion: "15" }, ...more });
  const old_text = "\tdelay := 100 * time.Millisecond << attempt\n";
  const new_text = "\t// A longer shift would overflow.\n\tdelay := 100 * time.Millisecond << min(attempt, 16)\n";
  await cluster.script(
    "primary",
    [said("", using("write_file", { path: "retry/delay.go", content: source })), said("It is checked out.")],
    { contains: "Check out" },
  );
  await cluster.script(
    "primary",
    [said("", using("grep_search", { pattern: "func Delay" })), { status: 529, body: '{"error":{"message":"Overloaded"}}' }],
    { contains: "Why" },
  );
  await cluster.script("spare", [
    said("", using("edit_file", { path: "retry/delay.go", old_text, new_text })),
    said(
      "From attempt 37 the shift in `Delay` **overflows**. The wait turns negative or zero, so it slips under the 30 s cap and the worker retries at once. I bounded the shift.",
    ),
  ]);
  await cluster.script(
    "primary",
    [said("", using("bash", { command: "go test ./retry/... && git commit -am 'Bound the backoff shift'" }))],
    { contains: "commit" },
  );
  await cluster.script("primary", [said("", cluster.held("Reading the schema."))], { contains: "Migrate" });
  await cluster.script("small", [said("Done.")], { repeat: true });
  await cluster.apply(
    cluster.agent("coder", { providers: [provider("primary"), provider("spare")], tools: { alwaysAsk: ["bash"] } }),
    cluster.agent("reviewer", { providers: [provider("small")] }),
    cluster.agent("on-call", { providers: [provider("small")] }),
    cluster.session("review-refund-api", "reviewer", turns("Review.", "Again.", "And the tests.")),
    cluster.session("triage-ledger-alerts", "on-call", turns("Triage.", "More.")),
    cluster.session("release-notes", "reviewer", turns("Write.")),
    cluster.session("migrate-invoices", "coder", turns("Migrate.")),
    cluster.session(
      "fix-webhook-retries",
      "coder",
      turns(
        "Check out the webhook worker.",
        "Why do failed webhooks retry in a tight loop after a while? Fix it.",
        "Run the tests and commit.",
      ),
    ),
  );
  for (const name of ["review-refund-api", "triage-ledger-alerts", "release-notes"]) await cluster.idle(name);
  await cluster.apply(cluster.session("release-notes", "reviewer", { ...turns("Write."), suspend: true }));

  await page.goto(gateway.link({ session: "fix-webhook-retries" }));
  await expect(button(page, "Approve")).toBeInViewport();
  await expect(page.getByRole("navigation").getByRole("listitem")).toContainText(["Needs approval", "Running"]);
  await expect(page.getByText("Suspended")).toBeVisible();
  await page.getByRole("heading", { level: 1 }).focus();
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    await shoot(page, colorScheme);
  }
  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize({ width: 375, height: 812 });
  await expect(button(page, "Approve")).toBeInViewport();
  await shoot(page, "phone");
});
