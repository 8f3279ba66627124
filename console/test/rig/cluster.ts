// A test's own namespace in the cluster that TestConsole, in test/envtest or test/hibernation, has started.

import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** model.Reply, of test/model. */
export interface Reply {
  text?: string;
  reasoning?: string;
  calls?: { name: string; arguments: string }[];
  times?: number;
  usage?: { input: number; output: number };
  gate?: string;
  drop?: boolean;
  status?: number;
  header?: Record<string, string>;
  body?: string;
}

export const using = (name: string, input: object): Reply => ({ calls: [{ name, arguments: JSON.stringify(input) }] });

export const turns = (...prompts: string[]) => ({ turns: prompts.map((prompt, at) => ({ name: `turn-${at}`, prompt })) });

export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set: run these tests with go test ./test/envtest ./test/hibernation -run TestConsole`);
  return value;
}

export class Cluster {
  /** Models and gates are shared by all namespaces, so their names have a prefix. */
  constructor(
    readonly namespace: string,
    private readonly prefix = `${namespace}/`,
  ) {}

  async kubectl(args: string[], stdin = ""): Promise<string> {
    const running = promisify(execFile)("kubectl", ["--kubeconfig", setting("TEST_KUBECONFIG"), "-n", this.namespace, ...args]);
    running.child.stdin?.end(stdin);
    return (await running).stdout;
  }

  async apply(...items: object[]) {
    await this.kubectl(
      ["apply", "--server-side", "--validate=strict", "-f", "-"],
      JSON.stringify({ apiVersion: "v1", kind: "List", items }),
    );
  }

  provider(name: string, more: object = {}) {
    return { name, baseURL: `${setting("MODEL_CLUSTER_URL")}/v1`, model: this.prefix + name, maxAttempts: 1, ...more };
  }

  /** An Agent with a workspace, and one provider of the same name. */
  agent(name: string, spec: object = {}) {
    return resource("Agent", name, { providers: [this.provider(name)], workspace: {}, ...spec });
  }

  session(name: string, agent: string, spec: object = {}) {
    return resource("AgentSession", name, { agentRef: { name: agent }, ...spec });
  }

  trigger(name: string, agent: string, spec: object) {
    return resource("AgentTrigger", name, { session: { agentRef: { name: agent } }, ...spec });
  }

  /** Binds one of Parley's roles to a user. */
  async grant(role: string, user: string) {
    await this.kubectl(["create", "rolebinding", `${role}-${user}`, `--clusterrole=${role}`, `--user=${user}`]);
  }

  async idle(session: string) {
    await this.kubectl(["wait", "--for=condition=Idle", "--timeout=5m", `agentsession/${session}`]);
  }

  /** Queues a provider's next replies, to requests whose prompt and instructions contain what `when` says. */
  async script(provider: string, replies: Reply[], when: { contains?: string; system?: string; repeat?: boolean } = {}) {
    await this.control("add", "", [{ model: this.prefix + provider, replies, ...when }]);
  }

  /** A reply that stops after its text, until it is released. */
  held(text: string): Reply {
    return { text, gate: this.prefix };
  }

  async release() {
    await this.control("open", this.prefix);
  }

  async requests(provider: string): Promise<number> {
    return JSON.parse(await this.control("requests", this.prefix + provider))?.length ?? 0;
  }

  private async control(action: string, name: string, body?: object): Promise<string> {
    const response = await fetch(`${setting("MODEL_URL")}/control/${action}?${new URLSearchParams({ name })}`, {
      method: "POST",
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`the scripted model answered ${response.status}: ${text}`);
    return text;
  }
}

function resource(kind: string, name: string, spec: object) {
  return { apiVersion: "parley.dev/v1alpha1", kind, metadata: { name }, spec };
}
