import { createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import type { Turn } from "../../log/model";
import type { Outbox } from "../../state/outbox";
import { randomId } from "../../state/uploads";
import { focusPrompt } from "../kit/prompt";

/** Sends a turn's prompt again. It is undefined where the session takes no turns. */
export const ResendContext = createContext<((turn: Turn) => void) | undefined>(undefined);

/** The session keeps a turn's files, so their digests are enough. */
export function resend(outbox: Outbox, { prompt, attachments = [] }: Turn, after: number) {
  const files = attachments.map(({ name = "attachment", size, digest }) => ({ id: randomId(), name, size, digest }));
  outbox.send({ prompt, files }, after);
}

export function SendAgain({ turn }: { turn: Turn }) {
  const send = useContext(ResendContext);
  const [sent, setSent] = useState(false);
  // A turn that was rejected before the session had its prompt has nothing to send.
  if (!send || sent || !turn.prompt) return null;
  function again() {
    setSent(true);
    send?.(turn);
    focusPrompt();
  }
  return (
    <p class="status">
      <button type="button" class="button" onClick={again}>
        Send again
      </button>
    </p>
  );
}
