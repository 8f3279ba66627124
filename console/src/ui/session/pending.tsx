// Prompts that have yet to run.

import type { Turn } from "../../log/model";
import { isUploading, type Outbox, type Outgoing } from "../../state/outbox";
import { Spinner } from "../kit/icon";
import { Retry } from "../kit/notice";
import { focusPrompt } from "../kit/prompt";
import { Tray } from "../kit/tray";
import { Said } from "../turn/said";
import { usePost } from "./post";

export function Queued({ turn, steering }: { turn: Turn; steering?: boolean }) {
  const [post] = usePost();
  function cancel() {
    void post("cancel the turn", ["turns", turn.name, "cancel"]);
    focusPrompt();
  }
  return (
    <article class="turn pending">
      <Said text={turn.prompt} files={turn.attachments} by={turn.by} />
      <p class="status">
        {steering ? "Waiting to steer the running turn" : "Queued"}
        <button type="button" class="button" onClick={cancel}>
          Cancel
        </button>
      </p>
    </article>
  );
}

export function Unsent({ outgoing, outbox }: { outgoing: Outgoing; outbox: Outbox }) {
  const { key, prompt, trouble, refused, files = [] } = outgoing;
  function edit() {
    outbox.takeBack(outgoing);
    focusPrompt();
  }
  const editButton = (
    <button type="button" class="button" onClick={edit}>
      Edit
    </button>
  );
  return (
    <article class="turn pending">
      {prompt && <Said text={prompt} />}
      <Tray files={files} />
      {refused ? (
        <p class="status bad" role="alert">
          Not sent: {trouble}
          <Retry onClick={() => outbox.retry(key)} />
          {editButton}
        </p>
      ) : (
        <p class="status">
          <Spinner />
          {trouble ? `Not sent yet: ${trouble}` : "Sending…"}
          {isUploading(outgoing) && editButton}
        </p>
      )}
    </article>
  );
}
