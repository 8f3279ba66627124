import { useRef } from "preact/hooks";
import { IconButton, type IconName } from "./icon";

interface Props {
  icon: IconName;
  label: string;
  /** The user picks one folder, and gives all the files below it. */
  folder?: boolean;
  onPick(files: File[]): void;
}

/** A button that opens the browser's dialog for files. */
export function Picker({ icon, label, folder, onPick }: Props) {
  const input = useRef<HTMLInputElement>(null);
  function open() {
    if (!input.current) return;
    input.current.webkitdirectory = Boolean(folder);
    input.current.click();
  }
  function take(chosen: HTMLInputElement) {
    onPick([...(chosen.files ?? [])]);
    // The same file may be picked again.
    chosen.value = "";
  }
  return (
    <>
      <IconButton icon={icon} label={label} onClick={open} />
      <input ref={input} type="file" multiple hidden onChange={(event) => take(event.currentTarget)} />
    </>
  );
}
