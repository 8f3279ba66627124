import { isLocked, type ListedSession } from "../../api/types";

export function phaseOf(session: ListedSession): string {
  if (!isLocked(session) && session.stalled) return "Stalled";
  return session.phase === "AwaitingApproval" ? "Needs approval" : session.phase;
}

export function Phase({ session }: { session: ListedSession }) {
  return (
    <span class="phase" data-phase={phaseOf(session)}>
      {phaseOf(session)}
    </span>
  );
}
