import { useLayoutEffect, useState } from "preact/hooks";
import type { Agent, Session } from "../../api/types";
import { useAgents } from "../../state/agents";
import { stored, useCell } from "../../state/cell";
import { Draft } from "../../state/draft";
import { useApi, useCommand } from "../../state/load";
import { useMe } from "../../state/me";
import { Outbox } from "../../state/outbox";
import { go, href, route } from "../../state/route";
import { IconLink } from "../kit/icon";
import { Empty, Failure, Retry, Waiting } from "../kit/notice";
import { focusPrompt, Prompt } from "../kit/prompt";

const draft = new Draft("new");
const lastAgent = stored("agent", "");

export function NewSession() {
  const { namespace } = useApi();
  const agents = useAgents();
  return (
    <main class="page">
      <header class="bar">
        <IconLink class="to-list" icon="back" label="Sessions" href={href({})} />
      </header>
      <div class="start">
        <h1 tabIndex={-1}>Start a session</h1>
        {agents.error ? (
          <Failure error={agents.error}>
            <Retry onClick={agents.retry} />
          </Failure>
        ) : !agents.value ? (
          <Waiting>Loading agents…</Waiting>
        ) : agents.value.length === 0 ? (
          <Empty title={`There is no Agent in ${namespace}`}>
            <p>
              An Agent names the models, the instructions and the workspace that a session uses. Apply one, or choose another namespace.
            </p>
            <code>kubectl apply -n {namespace} -f agent.yaml</code>
            <Retry onClick={agents.retry} />
          </Empty>
        ) : (
          <Form agents={agents.value} />
        )}
      </div>
    </main>
  );
}

function Form({ agents }: { agents: Agent[] }) {
  const api = useApi();
  const last = useCell(lastAgent);
  const agent = agents.find(({ id }) => id === last) ?? agents[0];
  const [name, setName] = useState("");
  const [permissions, setPermissions] = useState("");
  const [shared, setShared] = useState(useMe().shared_by_default === true);
  const [run, busy] = useCommand();
  const asked = useCell(route).new !== undefined;
  useLayoutEffect(() => void (asked && focusPrompt()), [asked]);

  function submit(event: Event) {
    event.preventDefault();
    if (busy) return;
    void run("start the session", async () => {
      const session = await api.post<Session>("sessions", {
        agent_id: agent?.id,
        id: name || undefined,
        permissions: permissions || undefined,
        shared,
      });
      if (!draft.empty) Outbox.of(api, session).send(draft.take());
      go({ session: session.id });
    });
  }

  return (
    <form class="form" onSubmit={submit}>
      <div class="columns">
        <label>
          Agent
          <select value={agent?.id} onChange={(event) => lastAgent.set(event.currentTarget.value)}>
            {agents.map(({ id }) => (
              <option key={id}>{id}</option>
            ))}
          </select>
        </label>
        <label>
          Permissions
          <select value={permissions} onChange={(event) => setPermissions(event.currentTarget.value)}>
            <option value="">The agent's ({agent?.permissions})</option>
            <option value="Ask">Ask first</option>
            <option value="Edit">Edit, no shell</option>
            <option value="ReadOnly">Read only</option>
          </select>
        </label>
        <label>
          Visibility
          <select
            value={String(shared)}
            aria-describedby="visibility"
            onChange={(event) => setShared(event.currentTarget.value === "true")}
          >
            <option value="false">Private</option>
            <option value="true">Shared</option>
          </select>
        </label>
        <label>
          Name
          <input value={name} placeholder="Optional" autocapitalize="none" onInput={(event) => setName(event.currentTarget.value.trim())} />
        </label>
      </div>
      <Prompt draft={draft} placeholder={`What should ${agent?.id} do?`}>
        <button type="submit" class="button primary" aria-disabled={busy}>
          Start
        </button>
      </Prompt>
      <p class="hint">
        <span id="visibility">
          {shared
            ? `Everyone with a role in ${api.namespace} can read this session, and it does not use your memory.`
            : "Only you and administrators can read this session, until you share it. Others see its name."}
        </span>
        <br />
        {agent?.harness} harness, {agent?.workspace ? "with a" : "with no"} workspace, on{" "}
        {agent?.providers.map(({ model }) => model).join(", then ")}.
      </p>
    </form>
  );
}
