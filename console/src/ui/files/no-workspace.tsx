import type { Session } from "../../api/types";
import { useApi } from "../../state/load";
import { href } from "../../state/route";
import { Copyable } from "../kit/copy";
import { IconLink } from "../kit/icon";
import { Empty } from "../kit/notice";

/** Files are read through the agent's sandbox. Without one, only an export reaches them. */
export function NoWorkspace({ session: { id, agent_id, closed, ephemeral } }: { session: Session }) {
  const { namespace } = useApi();
  return (
    <>
      <header>
        <h2>Files</h2>
        <IconLink icon="close" label="Close files" href={href({ session: id })} />
      </header>
      <section class="scroll" aria-label="Content" tabIndex={0}>
        <Empty icon="folder" title={`The agent ${agent_id} has no workspace`}>
          {ephemeral ? (
            <p>The session is Ephemeral, so any files from an earlier agent end with its pod, and cannot be exported.</p>
          ) : (
            <>
              <p>
                Any files from an earlier agent are kept.{" "}
                {closed ? "To get them, export the session:" : "Switch to an agent that has a workspace, or export the session:"}
              </p>
              <Copyable text={`kubectl parley export -n ${namespace} ${id} ${id}.tar.gz`} label="Copy the export command" />
            </>
          )}
        </Empty>
      </section>
    </>
  );
}
