import { useCallback } from "preact/hooks";
import type { Agent, Session } from "../../api/types";
import { useApi, useLoad } from "../../state/load";
import { describePermissions } from "../../text/permissions";
import { Icon } from "../kit/icon";

/** What the agent may do with the next message. A user may have no right to read the Agent, which then stays unknown. */
export function Permissions({ session: { agent_id, permissions, turn_count } }: { session: Session }) {
  const api = useApi();
  const load = useCallback((signal: AbortSignal) => api.get<Agent>(`agents/${encodeURIComponent(agent_id)}`, signal), [api, agent_id]);
  // An edit of the Agent takes effect between turns.
  const { value: agent, error } = useLoad(load, String(turn_count));
  const known = agent?.id === agent_id ? agent : undefined;
  return (
    <p class="permissions hint">
      <Icon name="shield" />
      Permissions: {known || error ? describePermissions(permissions, known?.permissions) : "…"}
    </p>
  );
}
