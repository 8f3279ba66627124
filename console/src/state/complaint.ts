import type { ApiError } from "../api/client";
import { Cell } from "./cell";

export interface Complaint {
  text: string;
  cause?: ApiError;
}

/** What last went wrong with a command. It is shown wherever the user is by then, until they move on or its cause has gone. */
export const complaint = new Cell<Complaint | undefined>(undefined);

export function complain(text: string, cause?: ApiError): Complaint {
  const made = { text, cause };
  complaint.set(made);
  return made;
}

/** Takes the complaint away, or with a test only one that passes it. */
export function dismiss(isOver: (shown: Complaint) => boolean = () => true) {
  if (complaint.value && isOver(complaint.value)) complaint.set(undefined);
}
