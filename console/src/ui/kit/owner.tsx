import { isLocked, type ListedSession } from "../../api/types";
import { useMe } from "../../state/me";
import { Icon } from "./icon";

/** Whose session this is. */
export function Owner({ session }: { session: ListedSession }) {
  const { user } = useMe();
  const { owner } = session;
  if (!owner) return <span class="tag">Shared</span>;
  if (owner === user && !isLocked(session)) {
    const others = session.shared_with ?? [];
    return (
      <span class="tag" title={others.join("\n")}>
        {others.length > 0 ? `Shared with ${others.length}` : "Private"}
      </span>
    );
  }
  return (
    <span class="tag owner" title={owner}>
      {isLocked(session) && <Icon name="lock" />}
      <span class="unseen">{isLocked(session) ? "Locked. Owner: " : "Owner: "}</span>
      <bdi>{owner}</bdi>
    </span>
  );
}
