// Prompts that have yet to run.

import { useEffect, useState } from "preact/hooks";
import type { Turn } from "../../log/model";
import type { Outbox } from "../../state/outbox";
import type { Outgoing } from "../../state/outgoing";
import { Spinner } from "../kit/icon";
import { Retry } from "../kit/notice";
import { focusPrompt } from "../kit/prompt";
import { Tray } from "../kit/tray";
import { Said } from "../turn/said";
import { usePost } from "./post";

/** An ordinary send is over within this time, and buttons for it would only flash. */
const quickMs = 700;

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
  const { key, prompt, trouble, refused, turn, files = [] } = outgoing;
  const action = (label: string, act: () => void) => (
    <button
      type="button"
      class="button"
      onClick={() => {
        act();
        focusPrompt();
      }}
    >
      {label}
    </button>
  );
  const [slow, setSlow] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setSlow(true), quickMs);
    return () => clearTimeout(timer);
  }, []);
  const heldUp = !turn && (slow || trouble !== undefined);
  return (
    <article class="turn pending">
      {prompt && <Said text={prompt} />}
      <Tray files={files} />
      <p class={refused ? "status bad" : "status"} role={refused ? "alert" : undefined}>
        {!refused && <Spinner />}
        {refused ? `Not sent: ${trouble}` : trouble ? `Not sent yet: ${trouble}` : "Sending…"}
        <span class="actions">
          {refused && <Retry onClick={() => outbox.retry(key)} />}
          {heldUp && action("Edit", () => outbox.takeBack(outgoing))}
          {heldUp && action("Withdraw", () => outbox.withdraw(outgoing))}
        </span>
      </p>
    </article>
  );
}
