import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { type ApiError, asApiError } from "../../api/client";
import type { Agent } from "../../api/types";
import { useAgents } from "../../state/agents";
import { useCell } from "../../state/cell";
import { complain } from "../../state/complaint";
import { useApi } from "../../state/load";
import { useMe } from "../../state/me";
import { goIfStill, href, route, showsForm } from "../../state/route";
import { draft, isName, lastAgent, nameRule, type Settings, settings, start, starting } from "../../state/start";
import { permissionNames } from "../../text/permissions";
import { IconLink } from "../kit/icon";
import { Empty, Failure, Retry, Waiting } from "../kit/notice";
import { focusPrompt, Prompt } from "../kit/prompt";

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

/** Says why a session was not started, unless that is said beside the name. */
function explain(failure: ApiError): string {
  if (failure.passing) return `${failure.message} The session may have been made. Pressing Start again will not make a second one.`;
  if (failure.code === "idempotency_key_reused") {
    return "An earlier Start had already made a session with other settings. It is in the list. Press Start to make another.";
  }
  return `Could not start the session: ${failure.message}`;
}

function Form({ agents }: { agents: Agent[] }) {
  const api = useApi();
  const me = useMe();
  const last = useCell(lastAgent);
  const agent = agents.find(({ id }) => id === last) ?? agents[0];
  const { name, permissions, shared = me.shared_by_default === true } = useCell(settings);
  const busy = useCell(starting);
  const [failure, setFailure] = useState<ApiError>();
  const nameField = useRef<HTMLInputElement>(null);
  const asked = useCell(route).new !== undefined;
  useLayoutEffect(() => void (asked && focusPrompt()), [asked]);

  const malformed = name.trim() !== "" && !isName(name.trim());
  const taken = name.trim() !== "" && failure?.code === "conflict";
  const nameFault = malformed ? nameRule : taken && "Another session has this name.";

  function change(part: Partial<Settings>) {
    settings.set({ ...settings.value, ...part });
    setFailure(undefined);
  }

  function chooseAgent(id: string) {
    lastAgent.set(id);
    setFailure(undefined);
  }

  async function submit(event: Event) {
    event.preventDefault();
    if (malformed) return nameField.current?.focus();
    if (starting.value || !agent) return;
    starting.set(true);
    setFailure(undefined);
    try {
      const { id } = await start(api, agent.id, shared);
      goIfStill(api.namespace, showsForm, { session: id });
    } catch (error) {
      const cause = asApiError(error);
      setFailure(cause);
      if (!nameField.current) complain(explain(cause), cause);
    }
    starting.set(false);
  }

  return (
    <form class="form" onSubmit={submit}>
      <div class="columns">
        <label>
          Agent
          <select value={agent?.id} onChange={(event) => chooseAgent(event.currentTarget.value)}>
            {agents.map(({ id }) => (
              <option key={id}>{id}</option>
            ))}
          </select>
        </label>
        <label>
          Permissions
          <select value={permissions} onChange={(event) => change({ permissions: event.currentTarget.value })}>
            <option value="">The agent's ({agent && permissionNames[agent.permissions]})</option>
            {(["Ask", "Edit", "ReadOnly"] as const).map((value) => (
              <option key={value} value={value}>
                {permissionNames[value]}
              </option>
            ))}
          </select>
        </label>
        <label>
          Visibility
          <select
            value={String(shared)}
            aria-describedby="visibility"
            onChange={(event) => change({ shared: event.currentTarget.value === "true" })}
          >
            <option value="false">Private</option>
            <option value="true">Shared</option>
          </select>
        </label>
        <label>
          Name
          <input
            ref={nameField}
            value={name}
            placeholder="Optional"
            autocapitalize="none"
            autocomplete="off"
            aria-invalid={Boolean(nameFault)}
            aria-describedby={nameFault ? "name-fault" : undefined}
            onInput={(event) => change({ name: event.currentTarget.value })}
          />
        </label>
        {nameFault && (
          <p id="name-fault" class="fault bad" role="alert">
            {nameFault}
          </p>
        )}
      </div>
      <Prompt draft={draft} placeholder={`What should ${agent?.id} do?`}>
        <button type="submit" class="button primary" aria-disabled={busy}>
          Start
        </button>
      </Prompt>
      {failure && !taken && (
        <p class="bad" role="alert">
          {explain(failure)}
        </p>
      )}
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
