import { isLocked, type ListedSession } from "../../api/types";
import { useMe } from "../../state/me";
import { Icon } from "./icon";

/** Says who may open a session, unless it is another user's: the tag of that one is its owner's name. */
export function visibilityOf(session: ListedSession, user: string): string | undefined {
  if (!session.owner) return "Shared";
  if (session.owner !== user || isLocked(session)) return undefined;
  return session.shared_with?.length ? `Shared with ${session.shared_with.length}` : "Private";
}

/** Whose session this is. */
export function Owner({ session }: { session: ListedSession }) {
  const visibility = visibilityOf(session, useMe().user);
  const { owner } = session;
  if (visibility) {
    return (
      <span class="tag" title={isLocked(session) ? undefined : session.shared_with?.join("\n")}>
        {visibility}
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
