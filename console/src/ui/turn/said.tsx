import type { Attachment } from "../../api/types";
import { Prose } from "../kit/text";
import { Attachments } from "./attachments";

interface Props {
  text: string;
  files?: Attachment[];
  /** The author, if that is known. */
  by?: string;
  heading?: string;
}

export function Said({ text, files, by, heading = "Prompt" }: Props) {
  return (
    <>
      <h2 class={by ? "author" : "unseen"}>
        <span class="unseen">{by ? `${heading} by ` : heading}</span>
        {by && <bdi>{by}</bdi>}
      </h2>
      <div class="said">
        <Prose text={text} />
      </div>
      <Attachments files={files} />
    </>
  );
}
