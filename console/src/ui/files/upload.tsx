import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { asApiError } from "../../api/client";
import { writeFile } from "../../api/files";
import type { Directory } from "../../api/types";
import { complain, dismiss } from "../../state/complaint";
import { useApi } from "../../state/load";
import { useRights } from "../../state/rights";
import { count } from "../../text/format";
import { Dialog } from "../kit/dialog";
import { Picker } from "../kit/picker";
import { Exact } from "../kit/text";

/** Each file is a request of its own. */
const maxFiles = 1000;

const pathOf = (file: File) => file.webkitRelativePath || file.name;

interface Props {
  session: string;
  path: string;
  /** It is undefined while the pane shows no folder. */
  folder?: Directory;
  onChange(): void;
}

/** Returns the buttons that copy files into a folder, if the user has that right, and the state of the copy. */
export function useUpload({ session, path, folder, onChange }: Props): [buttons: ComponentChildren, status: ComponentChildren] {
  const api = useApi();
  const rights = useRights(session);
  const [asking, ask] = useState<{ files: File[]; taken: string[] }>();
  const [running, setRunning] = useState<{ name: string; done: number; total: number }>();
  const [outcome, setOutcome] = useState("");
  const abort = useRef(new AbortController());

  async function copy(files: File[]) {
    abort.current = new AbortController();
    const { signal } = abort.current;
    const total = files.length;
    let done = 0;
    for (const file of files) {
      const report = (sent: number) => setRunning({ name: pathOf(file), done: done + sent, total });
      report(0);
      try {
        await writeFile(api, session, `${path}/${pathOf(file)}`, file, { signal, report });
        done++;
      } catch (error) {
        // The user may have left this folder by now.
        if (!signal.aborted) complain(`Could not upload ${pathOf(file)}: ${asApiError(error).message}`);
        break;
      }
    }
    setRunning(undefined);
    setOutcome(`Uploaded ${done < total ? `${done} of ` : ""}${count(total, "file")}.`);
    onChange();
  }

  function pick(files: File[]) {
    dismiss();
    const names = new Set(files.map((file) => pathOf(file).split("/")[0]));
    const taken = (folder?.entries ?? []).map(({ name }) => name).filter((name) => names.has(name));
    if (running) complain("Another upload is running. Wait for it, or cancel it.");
    else if (files.length > maxFiles) {
      complain(
        `That is ${count(files.length, "file")}, and the console uploads ${count(maxFiles, "file")} at most. Use kubectl parley cp.`,
      );
    } else if (taken.length > 0) ask({ files, taken });
    else if (files.length > 0) void copy(files);
  }

  const buttons = folder && rights?.upload && (
    <>
      <Picker icon="upload" label="Upload files" onPick={pick} />
      <Picker icon="uploadFolder" label="Upload a folder" folder onPick={pick} />
    </>
  );
  const status = (
    <>
      <div class="upload" role="status">
        {running ? (
          <>
            Uploading…
            <progress aria-label={`Uploading ${running.name}`} value={running.done} max={running.total} />
            <button type="button" class="button" onClick={() => abort.current.abort()}>
              Cancel
            </button>
          </>
        ) : (
          outcome
        )}
      </div>
      {asking && (
        <Dialog title="Replace what is there?" action="Replace" danger onSubmit={() => copy(asking.files)} onClose={() => ask(undefined)}>
          <p>
            This folder already has <Exact name text={asking.taken.slice(0, 5).join(", ")} />
            {asking.taken.length > 5 && ` and ${asking.taken.length - 5} more`}. Files of the same names are replaced, and others stay.
          </p>
        </Dialog>
      )}
    </>
  );
  return [buttons, status];
}
