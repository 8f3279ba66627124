import { useCell } from "../../state/cell";
import { type Attached, isLost, uploadStates } from "../../state/uploads";
import { bytes } from "../../text/format";
import { Icon, IconButton } from "./icon";
import { Retry } from "./notice";
import { Exact } from "./text";

interface Props {
  files: Attached[];
  onRemove?(file: Attached): void;
  onRetry?(file: Attached): void;
}

/** The files of a prompt that has yet to run, each with how far its upload has come. */
export function Tray({ files, onRemove, onRetry }: Props) {
  const states = useCell(uploadStates);
  if (files.length === 0) return null;
  return (
    <ul class="attachments" aria-label="Attachments">
      {files.map((file) => {
        const { sent, error } = states[file.id] ?? {};
        const fault = isLost(file) ? "The reload lost this file. Attach it again." : error;
        return (
          <li key={file.id} class={fault ? "chip faulty" : "chip"}>
            <Icon name={fault ? "warning" : "file"} />
            <Exact name text={file.name} />
            {sent === undefined ? (
              <span class="hint">{bytes(file.size)}</span>
            ) : (
              <progress aria-label={`Uploading ${file.name}`} value={sent} />
            )}
            {onRemove && <IconButton icon="close" label={`Remove ${file.name}`} onClick={() => onRemove(file)} />}
            {fault && onRetry && (
              <p class="status bad" role="alert">
                {fault}
                {error && <Retry onClick={() => onRetry(file)} />}
              </p>
            )}
          </li>
        );
      })}
    </ul>
  );
}
