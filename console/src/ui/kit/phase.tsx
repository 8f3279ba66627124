import { isLocked, type ListedSession } from "../../api/types";

export function phaseOf(session: ListedSession): string {
  if (!isLocked(session) && session.stalled) return "Stalled";
  if (!isLocked(session) && session.waking) return "Waking";
  if (!isLocked(session) && session.hibernated && session.phase === "Idle") return "Hibernated";
  if (session.phase === "AwaitingCaller") return "Waiting for caller";
  return session.phase === "AwaitingApproval" ? "Needs approval" : session.phase;
}

export const Phase = ({ session }: { session: ListedSession }) => <PhaseLabel phase={phaseOf(session)} />;

export function PhaseLabel({ phase }: { phase: string }) {
  return (
    <span class="phase" data-phase={phase}>
      {phase}
    </span>
  );
}
