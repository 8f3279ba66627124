import { expect, test } from "@playwright/test";
import { asking, emptyLog, type Item, type Log, type LogEvent, type Turn } from "../../src/log/model";
import { reduce } from "../../src/log/reduce";

type Step = [type: string, rest?: Partial<LogEvent>];

const numbered = (steps: Step[], after = 0): LogEvent[] =>
  steps.map(([type, rest], at) => ({ seq: after + at + 1, time: "", type, turn: "t", ...rest }));
const begin = (turn = "t"): Step[] => [
  ["turn_accepted", { turn, text: turn }],
  ["turn_started", { turn }],
];
const usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0, modelCalls: 0, cost: "0" };
const finish = (turn = "t"): Step => ["turn_finished", { turn, result: { name: turn, phase: "Completed", usage } }];
const call = { id: "call_0", name: "bash" };
const provider = (name: string, more = {}) => ({ name, model: "m", ...more });

function brief(item: Item | Turn): string {
  switch (item.kind) {
    case "turn":
      return `${item.name}[${item.items.map(brief).join(", ")}]`;
    case "child":
      return `${item.label}:${item.stopReason}[${item.items.map(brief).join(", ")}]`;
    case "reply":
      return item.text + (item.streaming ? "…" : "");
    case "call":
      return [item.name, item.outcome ?? "open", item.output, ...item.notes].join(" ").trim();
    case "changes":
      return item.files.map(({ path }) => path).join();
    case "steer":
      return `steer ${item.prompt}`;
    case "mark":
      return item.text;
  }
}

function frozen<T>(value: T): T {
  if (typeof value === "object" && value) for (const member of Object.values(Object.freeze(value))) frozen(member);
  return value;
}

/** Also checks that the result is the same however the events are batched or repeated, and that no old log is changed. */
function story(steps: Step[]): string[] {
  const events = numbered(steps);
  const log = reduce(emptyLog, events);
  expect(events.reduce((before: Log, _, at) => reduce(frozen(before), events.slice(0, at + 1)), emptyLog)).toEqual(log);
  return [...log.entries.map(brief), ...log.queued.map(({ name }) => `${name} queued`)];
}

test("deltas join until their reply, and a discarded one leaves nothing", () => {
  const delta = (text: string): Step => ["text_delta", { text }];
  const steps: Step[] = [
    delta("a"),
    ["reply", { text: "ab" }],
    delta("lost"),
    ["warning", { text: "!" }],
    ["reply_discarded"],
    delta("c"),
    delta("d"),
  ];
  expect(story([...begin(), ...steps, ["of_a_later_release"]])).toEqual(["t[ab, !, cd…]"]);
});

test("a move of the checkout is marked in the turn that made it", () => {
  const checkout = (commit: string): Step => ["checked_out", { turn: undefined, commit, text: "repo" }];
  expect(story([checkout("old"), ...begin(), checkout("new"), finish()])).toEqual([
    "Checked out old of repo",
    "t[Checked out new of repo]",
  ]);
});

test("calls that share an id stay apart, and each ends", () => {
  expect(
    story([
      ...begin(),
      ["reply"],
      ["tool_call", { call }],
      ["tool_delta", { call, text: "part" }],
      ["tool_result", { call, text: "whole" }],
      ["tool_result", { call, text: "refused", isError: true }],
      ["plugin_tool_block", { call, plugin: "p", text: "No." }],
      ["tool_result", { call, isError: true, blocked: true, plugin: "p" }],
      ["tool_call", { call }],
      ["tool_delta", { call, text: "so far" }],
      finish(),
    ]),
  ).toEqual(["t[bash done whole, bash failed refused, bash blocked  Plugin p: No., bash stopped so far]"]);
});

test("children's events are kept apart from the turn's and from each other's", () => {
  const [x, y] = [{ delegate: { id: "1", label: "x" } }, { delegate: { id: "2", label: "y" } }];
  const steps: Step[] = [
    ...begin(),
    ["delegate_started", x],
    ["delegate_started", y],
    ["approval_requested", { ...y, call, approval: { id: "a" } }],
    ["tool_result", { ...x, call, text: "X" }],
    ["delegate_reply", { ...x, text: "Done." }],
    ["delegate_finished", { delegate: { ...x.delegate, stopReason: "MaxTurns" } }],
    ["delegate_started", x],
  ];
  const decided: Step[] = [...steps, ["approval_decided", { approval: { id: "a", decision: "Deny" } }]];
  const waiting = (steps: Step[]) =>
    reduce(emptyLog, numbered(steps)).entries.flatMap((entry) => (entry.kind === "turn" ? asking(entry.items) : []));
  expect(waiting(steps)).toHaveLength(1);
  expect(waiting(decided)).toHaveLength(0);
  expect(story([...decided, ["tool_result", { ...y, call, isError: true }], finish()])).toEqual([
    "t[x:MaxTurns[bash done X, Done.], y:Cancelled[bash denied], x:Cancelled[]]",
  ]);
});

test("a switch is marked before the turns that were queued behind it", () => {
  const bound = (agent: string, name: string): Step => ["agent_changed", { turn: undefined, agent, provider: provider(name) }];
  expect(
    story([
      bound("a", "p"),
      ...begin(),
      ["turn_accepted", { turn: "u" }],
      ["turn_accepted", { turn: "dropped" }],
      ["turn_accepted", { turn: "v" }],
      finish("dropped"),
      bound("a", "q"),
      finish(),
      bound("b", "q"),
      ["turn_started", { turn: "u" }],
    ]),
  ).toEqual(["Started with a on p (m)", "t[Switched to q (m)]", "dropped[]", "Switched from a to b on q (m)", "u[]", "v queued"]);
});

test("a provider's change is marked only if the user would notice it", () => {
  const changes = [
    provider("p", { error: "slow" }),
    provider("r", { fallback: true, position: 2 }),
    provider("r", { fallback: true, position: 2 }),
    provider("q", { fallback: true, position: 1 }),
    provider("p"),
    provider("p", { breakerOpen: true }),
    provider("p"),
  ];
  expect(story([...begin(), ...changes.map((provider): Step => ["provider_changed", { provider }])])).toEqual([
    "t[Fell back to r (m), Trying q (m) again, Trying p (m) again, The breaker opened, The breaker closed]",
  ]);
});

test("a call that was cut short or never run has not failed", () => {
  const stopped: Step = ["tool_result", { call, isError: true, stopped: true }];
  const steps: Step[] = [["tool_call", { call }], stopped, stopped, ["tool_result", { call, isError: true }]];
  expect(story([...begin(), ...steps])).toEqual(["t[bash stopped, bash skipped, bash failed]"]);
});

test("a note to the model does not repeat the warning before it", () => {
  const warning: Step = ["warning", { text: "It cannot move." }];
  const note = (text: string): Step => ["guidance", { text: `Note from Parley: ${text}` }];
  const log = reduce(emptyLog, numbered([...begin(), warning, note("It cannot move."), warning, note("It moved. It cannot move.")]));
  expect(log.entries).toMatchObject([{ items: [{ topic: "warning" }, { topic: "warning" }, { detail: "Note from Parley: It moved." }] }]);
});

test("a reply of 100,000 deltas leaves 2,000 earlier turns untouched", () => {
  const before = reduce(emptyLog, numbered(Array.from({ length: 2000 }, (_, n) => [...begin(`t${n}`), finish(`t${n}`)]).flat()));
  const after = reduce(before, numbered([...begin(), ...Array<Step>(100_000).fill(["text_delta", { text: "x" }])], before.seq));
  expect(after.entries.filter((entry, at) => entry !== before.entries[at]).map(brief)).toEqual([`t[${"x".repeat(100_000)}…]`]);
});

test("a turn's hosts are two marks, however many they are", () => {
  const reached = (name: string): Step => ["host_contacted", { host: { name, port: 443 } }];
  const refused: Step = ["host_contacted", { isError: true, host: { name: "a\nb", port: 80, refused: "not listed" } }];
  const between: Step = ["host_contacted", { turn: undefined, host: { name: "late", port: 443 } }];
  const many = Array.from({ length: 50 }, (_, at) => reached(`host${at}`));
  expect(story([between, ...begin(), ...many, refused, ["hosts_omitted", { text: "More" }], finish(), between])).toEqual([
    "Reached late:443",
    't[Reached more than 50 hosts, Refused "a\\nb":80]',
    "Reached late:443",
  ]);
});

test("each run of a setup command is one mark with its output", () => {
  const setup = { number: 1, total: 2 };
  const started: Step = ["setup_started", { turn: undefined, text: "npm ci", setup }];
  const delta: Step = ["setup_delta", { turn: undefined, text: "a" }];
  const failed: Step = ["setup_finished", { turn: undefined, text: "ab", setup: { ...setup, error: "exit status 1" } }];
  const steps = [started, delta, delta, started, delta, failed];
  expect(story(steps)).toEqual(["Setup 1 of 2: npm ci", "Setup 1 of 2: npm ci (failed: exit status 1)"]);
  expect(reduce(emptyLog, numbered(steps)).entries).toMatchObject([{ detail: "aa" }, { detail: "ab", topic: "warning" }]);
});

test("a steer waits in the queue, and is then only in the turn that it joined", () => {
  const steer = { name: "s", joined: "t" };
  const waiting: Step[] = [...begin(), ["reply", { text: "a" }], ["turn_accepted", { turn: "s", text: "No.", steer: { name: "s" } }]];
  const joining: Step[] = [...waiting, ["reply", { text: "b" }], ["turn_joined", { turn: "s", steer }]];
  expect(story(joining)).toEqual(["t[a, b]", "s queued"]);
  const joined: Step[] = [...joining, ["steered", { text: "No.", steer }], ["reply", { text: "c" }], finish(), finish("s")];
  expect(story(joined)).toEqual(["t[a, b, steer No., c]"]);
  expect(story([...waiting, finish(), ["turn_started", { turn: "s" }]])).toEqual(["t[a]", "s[]"]);
});
