import { maxAttachmentBytes, maxAttachments } from "../api/attachments";
import { bytes } from "../text/format";
import { Cell, stored } from "./cell";
import { type Attached, drop, hold } from "./uploads";

export interface Message {
  prompt: string;
  /** An outbox that an earlier release stored has none. */
  files?: Attached[];
}

/** A prompt that is being written. Its files are uploaded as they are added, if there is a session to take them. */
export class Draft {
  readonly text: Cell<string>;
  readonly files: Cell<Attached[]>;
  /** Why the files that were last offered were not all taken. */
  readonly refusals = new Cell<string[]>([]);

  constructor(
    name: string,
    private readonly upload?: (file: Attached) => Promise<string>,
  ) {
    this.text = stored(`draft/${name}`, "");
    this.files = stored<Attached[]>(`files/${name}`, []);
  }

  get empty(): boolean {
    return !this.text.value.trim() && this.files.value.length === 0;
  }

  /** Folders are only named, because none can be attached. */
  add(files: File[], folders: string[] = []) {
    const refusals = folders.map((name) => `${name} is a folder. Attach its files, or upload it in the Files pane.`);
    const fitting = files.filter(({ name, size }) => {
      if (size > maxAttachmentBytes) refusals.push(`${name} is over the limit of ${bytes(maxAttachmentBytes)} for one file.`);
      return size <= maxAttachmentBytes;
    });
    const taken = fitting.slice(0, Math.max(maxAttachments - this.files.value.length, 0)).map(hold);
    if (taken.length < fitting.length) {
      refusals.push(`A message may have ${maxAttachments} files, so the last ${fitting.length - taken.length} were not attached.`);
    }
    this.refusals.set(refusals);
    this.files.set([...this.files.value, ...taken]);
    for (const file of taken) void this.store(file);
  }

  async store(file: Attached) {
    // The file's own state shows a failure.
    const digest = await this.upload?.(file).catch(() => undefined);
    if (digest) this.files.set(this.files.value.map((other) => (other.id === file.id ? { ...other, digest } : other)));
  }

  remove(file: Attached) {
    drop(file);
    this.files.set(this.files.value.filter(({ id }) => id !== file.id));
    this.refusals.set([]);
  }

  /** Empties the draft, and returns what it had. The gateway gives a prompt to files that have none. */
  take(): Message {
    const message = { prompt: this.text.value.trim() ? this.text.value : "", files: this.files.value };
    this.text.set("");
    this.files.set([]);
    this.refusals.set([]);
    return message;
  }

  putBack({ prompt, files = [] }: Message) {
    this.text.set([prompt, this.text.value].filter(Boolean).join("\n\n"));
    this.files.set([...files, ...this.files.value]);
  }
}
