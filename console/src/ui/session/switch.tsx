import { useState } from "preact/hooks";
import type { Session } from "../../api/types";
import { useAgents } from "../../state/agents";
import { Dialog } from "../kit/dialog";
import { Failure, Retry } from "../kit/notice";
import type { Post } from "./post";

export function SwitchDialog({ session, post, onClose }: { session: Session; post: Post; onClose(): void }) {
  const agents = useAgents();
  // The providers are joined by commas, and none is all of them.
  const present = { agent: session.requested_agent_id, providers: session.providers.join() };
  const [choice, choose] = useState(present);
  const agent = agents.value?.find(({ id }) => id === choice.agent);
  // Another switch is a way out of one that has stalled.
  const blocked = session.switch_pending && !session.stalled;
  const submit = () =>
    post(`switch to ${choice.agent}`, ["switch-agent"], { agent_id: choice.agent, providers: choice.providers.split(",").filter(Boolean) });
  return (
    <Dialog title="Switch agent or model" action="Switch" disabled={!agent || blocked} onSubmit={submit} onClose={onClose}>
      <label>
        Agent
        <select value={choice.agent} onChange={(event) => choose({ agent: event.currentTarget.value, providers: "" })}>
          {!agent && <option>{choice.agent}</option>}
          {agents.value?.map(({ id }) => (
            <option key={id}>{id}</option>
          ))}
        </select>
      </label>
      <label>
        Model
        <select value={choice.providers} onChange={(event) => choose({ ...choice, providers: event.currentTarget.value })}>
          <option value="">All of the agent's, in order of fallback</option>
          {choice.agent === present.agent && session.providers.length > 1 && (
            <option value={present.providers}>{session.providers.join(", then ")}</option>
          )}
          {agent?.providers.map(({ name, model }) => (
            <option key={name} value={name}>
              Only {name} ({model})
            </option>
          ))}
        </select>
      </label>
      {agents.error && (
        <Failure error={agents.error}>
          <Retry onClick={agents.retry} />
        </Failure>
      )}
      <p class="hint">
        {blocked ? "A switch is already pending. Withdraw it first." : "The conversation and the files stay."}
        {!blocked && session.active_turn && " The switch waits for the running turn, and you need not keep this page open."}
      </p>
    </Dialog>
  );
}
