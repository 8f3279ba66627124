import { randomBytes } from "node:crypto";
import { test as base, expect, type Page } from "@playwright/test";
import axe from "axe-core";
import { Cluster } from "./cluster";
import { Gateway } from "./gateway";

export { expect };

interface Fixtures {
  /** Set for a namespace and models with plain names. */
  namespace: string | undefined;
  cluster: Cluster;
  gateway: Gateway;
  /** What no page may do. A test that provokes one takes it out. */
  offences: string[];
}

export const test = base.extend<Fixtures>({
  namespace: [undefined, { option: true }],

  async cluster({ namespace }, use) {
    const cluster = namespace ? new Cluster(namespace, "scripted-") : new Cluster(`console-${randomBytes(4).toString("hex")}`);
    await cluster.kubectl(["create", "namespace", cluster.namespace]);
    await use(cluster);
    await cluster.kubectl(["delete", "--raw", `/apis/parley.dev/v1alpha1/namespaces/${cluster.namespace}/agentsessions`]);
  },

  async gateway({ cluster }, use) {
    const gateway = new Gateway(cluster.namespace);
    await gateway.start();
    await use(gateway);
    await gateway.stop();
  },

  offences: [
    async ({ context, gateway }, use) => {
      const offences: string[] = [];
      context.on("weberror", (error) => offences.push(`error: ${error.error().stack}`));
      context.on("request", (request) => new URL(request.url()).origin === gateway.url || offences.push(`request: ${request.url()}`));
      await context.exposeFunction("offend", (what: string) => offences.push(what));
      await context.addInitScript(`addEventListener("securitypolicyviolation", (event) => offend("policy: " + event.violatedDirective))`);
      await use(offences);
      expect(offences).toEqual([]);
    },
    { auto: true },
  ],
});

export const messageBox = (page: Page) => page.getByRole("textbox", { name: "Message" });
export const conversation = (page: Page) => page.getByRole("region", { name: "Conversation" });
export const button = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true });

export async function say(page: Page, prompt: string) {
  await messageBox(page).fill(prompt);
  await button(page, "Send").click();
}

/** Waits until so many turns have ended with an answer. */
export async function answered(page: Page, n: number) {
  await expect(button(page, "Copy the answer")).toHaveCount(n);
}

/** Holds what is on the screen to WCAG 2.2 AA, as far as a program can, in light and in dark. */
export async function expectAccessible(page: Page) {
  await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    const runOnly = colorScheme === "dark" ? ["color-contrast"] : ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"];
    const { violations } = await page.evaluate<axe.AxeResults>(
      `axe.run(${JSON.stringify({ runOnly, preload: false, resultTypes: ["violations"] })})`,
    );
    expect(violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}: ${node.failureSummary}`))).toEqual([]);
  }
}

/** Signs in as another user, at the same address. */
export async function become(user: string, gateway: Gateway, page: Page, place: Record<string, string>) {
  await page.goto("about:blank");
  await gateway.stop();
  await gateway.start(`--as=${user}`);
  await page.goto(gateway.link(place));
}
