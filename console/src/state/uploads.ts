import { uploadAttachment } from "../api/attachments";
import { type Api, ApiError, asApiError } from "../api/client";
import { Cell } from "./cell";

/** A session keeps an upload that no turn names for a day, so one that is older than this is made again before it is sent. */
const freshMs = 12 * 3_600_000;

/** A file of a prompt that has yet to run. This much of it outlives a reload. */
export interface Attached {
  id: string;
  name: string;
  size: number;
  /** It is set once the session has the file. */
  digest?: string;
}

export interface UploadState {
  /** The part that has been sent, from 0 to 1, while the upload runs. */
  sent?: number;
  error?: string;
}

interface Upload {
  file: File;
  abort: AbortController;
  digest?: Promise<string>;
  finishedAt?: number;
}

const uploads = new Map<string, Upload>();

/** The state of each file that this page holds, by id. */
export const uploadStates = new Cell<Record<string, UploadState>>({});

const show = (id: string, state: UploadState) => uploadStates.set({ ...uploadStates.value, [id]: state });

/** crypto.randomUUID needs a secure context. */
export const randomId = (): string => `web-${crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(36)}`;

export function hold(file: File): Attached {
  const id = randomId();
  uploads.set(id, { file, abort: new AbortController() });
  return { id, name: file.name, size: file.size };
}

/** Lets go of a file, and stops its upload. */
export function drop({ id }: Attached) {
  uploads.get(id)?.abort.abort();
  uploads.delete(id);
}

/** A reload takes a file away from the page, which matters unless the session already has it. */
export const isLost = ({ id, digest }: Attached): boolean => !digest && !uploads.has(id);

/** Returns a file's digest once the session has it. Calls share one upload, and one that failed is made again. */
export async function store(api: Api, session: string, { id, name, digest }: Attached): Promise<string> {
  const upload = uploads.get(id);
  if (!upload && digest) return digest;
  if (!upload) throw new ApiError(400, `The page was reloaded before ${name} was uploaded. Attach it again.`);
  if (upload.finishedAt && Date.now() - upload.finishedAt > freshMs) upload.digest = undefined;
  upload.digest ??= send(api, session, id, upload);
  return upload.digest;
}

async function send(api: Api, session: string, id: string, upload: Upload): Promise<string> {
  upload.finishedAt = undefined;
  show(id, { sent: 0 });
  try {
    const digest = await uploadAttachment(api, session, upload.file, { signal: upload.abort.signal, report: (sent) => show(id, { sent }) });
    upload.finishedAt = Date.now();
    show(id, {});
    return digest;
  } catch (error) {
    upload.digest = undefined;
    show(id, { error: asApiError(error).message });
    throw error;
  }
}
