import type { Session } from "../../api/types";
import { type Log, runningTurn } from "../../log/model";
import { stored, useCell } from "../../state/cell";
import type { Outbox } from "../../state/outbox";
import { Icon } from "../kit/icon";
import { focusPrompt, Prompt } from "../kit/prompt";
import { Permissions } from "./permissions";
import { usePost } from "./post";

const deliveries = {
  Queue: "It runs when this turn has ended.",
  Steer: "The agent gets it before its next step.",
};

/** What becomes of a message that is sent during a turn. */
const delivery = stored<keyof typeof deliveries>("delivery", "Queue", "localStorage");

export function Composer({ session, outbox, log }: { session: Session; outbox: Outbox; log: Log }) {
  const shown = runningTurn(log);
  const running = shown !== undefined;
  // Status may still name the turn before, which Stop would find finished.
  const turn = shown?.name ?? session.active_turn;
  const steer = useCell(delivery) === "Steer" && running;
  // A draft stays within reach, though it can no longer be sent.
  if (session.closed && outbox.draft.empty) return null;

  function submit(event: Event) {
    event.preventDefault();
    const switching = session.requested_agent_id !== session.agent_id;
    const agent = switching && !steer ? session.requested_agent_id : undefined;
    if (!outbox.draft.empty) outbox.send(outbox.draft.take(), log.seq, { steer, agent });
  }

  const placeholder = steer ? "Steer the running turn" : turn ? "Queue a message" : `Message ${session.requested_agent_id}`;
  return (
    <form class="composer" onSubmit={submit}>
      {running && <DeliveryChoice />}
      <Prompt draft={outbox.draft} placeholder={placeholder}>
        {turn && <Stop key={turn} turn={turn} />}
        <button type="submit" class="button primary square" aria-label="Send" title="Send">
          <Icon name="send" />
        </button>
      </Prompt>
      <Permissions session={session} />
    </form>
  );
}

function Stop({ turn }: { turn: string }) {
  const [post] = usePost();
  function stop() {
    void post("stop the turn", ["turns", turn, "cancel"]);
    focusPrompt();
  }
  return (
    <button type="button" class="button" onClick={stop}>
      <Icon name="stop" />
      Stop
    </button>
  );
}

function DeliveryChoice() {
  const chosen = useCell(delivery);
  return (
    <div class="delivery" role="radiogroup" aria-label="While the turn runs" aria-describedby="delivery-hint">
      {(["Steer", "Queue"] as const).map((name) => (
        <label key={name}>
          <input type="radio" name="delivery" checked={name === chosen} onChange={() => delivery.set(name)} />
          {name}
        </label>
      ))}
      <span id="delivery-hint" class="hint">
        {deliveries[chosen]}
      </span>
    </div>
  );
}
