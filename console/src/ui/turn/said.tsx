import type { Attachment } from "../../api/types";
import { Plain } from "../kit/text";
import { Attachments } from "./attachments";

export function Said({ text, files, heading = "Prompt" }: { text: string; files?: Attachment[]; heading?: string }) {
  return (
    <>
      <div class="said">
        <h2 class="unseen">{heading}</h2>
        <Plain as="p" text={text} />
      </div>
      <Attachments files={files} />
    </>
  );
}
