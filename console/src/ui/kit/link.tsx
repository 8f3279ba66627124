import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import { href } from "../../state/route";
import { safeLink, workspacePath } from "../../text/safe";
import { SessionContext } from "../session/post";

/** A link that a model wrote. It leads to the web or to a file of the workspace, and any other is only its text. */
export function Link({ to, children }: { to: string; children: ComponentChildren }) {
  const session = useContext(SessionContext);
  const url = safeLink(to);
  if (url) {
    return (
      <a href={url} title={url} target="_blank" rel="noopener noreferrer">
        {children}
      </a>
    );
  }
  const path = workspacePath(to);
  if (path === undefined) return <>{children}</>;
  return (
    <a href={href({ session, files: path })} title={`/workspace/${path}`}>
      {children}
    </a>
  );
}
