import type { Agent } from "../api/types";

type Permissions = Agent["permissions"];

export const permissionNames: Record<Permissions, string> = {
  Full: "Full",
  Ask: "Ask first",
  Edit: "Edit, no shell",
  ReadOnly: "Read only",
};

/** Says what a session may do. For each class of tool the stricter of its own and its agent's permissions holds. */
export function describePermissions(own: Permissions | undefined, agents: Permissions | undefined): string {
  if (own === "ReadOnly" || agents === "ReadOnly") return permissionNames.ReadOnly;
  if (!agents) return own && own !== "Full" ? `${permissionNames[own]}, within the agent's` : "The agent's";
  if (!own || own === "Full" || own === agents) return permissionNames[agents];
  return agents === "Full" ? permissionNames[own] : "Ask first, no shell";
}
