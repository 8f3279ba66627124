import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Session } from "../../api/types";
import { runningTurn } from "../../log/model";
import { useCell } from "../../state/cell";
import type { Followed } from "../../state/log";
import type { Outbox } from "../../state/outbox";
import { shownBy } from "../../state/outgoing";
import { count } from "../../text/format";
import { Icon } from "../kit/icon";
import { Empty, Failure, Waiting } from "../kit/notice";
import { MarkView } from "../turn/items";
import { TurnView } from "../turn/turn";
import { Queued, Unsent } from "./pending";
import { useStickyEnd } from "./scroll";

/** How many turns are on the page at first, and how many more each click brings. */
const page = 30;
/** What these open is to be read, so the view stays where it is. Work that is still running is opened to be followed. */
const opener = ".fold-head:not(:has(.spinner)), .more";

export function Conversation({
  session,
  followed: { log, loaded, error },
  outbox,
}: {
  session: Session;
  followed: Followed;
  outbox: Outbox;
}) {
  const { pane, away, toEnd, release } = useStickyEnd();
  const prompts = useCell(outbox.prompts).filter(({ withdrawn }) => !withdrawn);
  const unsent = prompts.filter((outgoing) => outgoing.refused || !shownBy(log, outgoing));
  useLayoutEffect(() => {
    for (const outgoing of prompts) if (outgoing.turn && !unsent.includes(outgoing)) outbox.finish(outgoing);
  });
  const newest = unsent.at(-1)?.key;
  // biome-ignore lint/correctness/useExhaustiveDependencies: it is for each prompt that the user sends
  useLayoutEffect(() => void (newest && toEnd()), [newest]);

  const [shown, setShown] = useState(page);
  const earlier = Math.max(log.entries.length - shown, 0);
  const fromEnd = useRef(0);
  function showEarlier() {
    fromEnd.current = pane.current ? pane.current.scrollHeight - pane.current.scrollTop : 0;
    setShown(shown + page);
  }
  useLayoutEffect(() => {
    if (shown > page) pane.current?.scrollTo({ top: pane.current.scrollHeight - fromEnd.current });
  }, [shown, pane]);

  const running = runningTurn(log) !== undefined;
  const refused = error && !error.passing;
  const blank =
    loaded &&
    !refused &&
    session.turn_count === 0 &&
    log.queued.length + unsent.length === 0 &&
    log.entries.every((entry) => entry.kind === "mark" && !entry.setup && !entry.hosts);
  return (
    <div class="conversation">
      <section
        class="scroll"
        aria-label="Conversation"
        tabIndex={0}
        ref={pane}
        onClickCapture={(event) => event.target instanceof Element && event.target.closest(opener) && release()}
      >
        <div class="thread">
          {blank && (
            <Empty title="Nothing has been said yet">
              <p>The conversation is kept in the cluster, so you can leave and come back.</p>
            </Empty>
          )}
          {loaded && earlier > 0 && (
            <button type="button" class="button quiet more" onClick={showEarlier}>
              Show earlier turns
            </button>
          )}
          {loaded &&
            !blank &&
            log.entries
              .slice(earlier)
              .map((entry) =>
                entry.kind === "turn" ? <TurnView key={entry.seq} turn={entry} /> : <MarkView key={entry.seq} mark={entry} />,
              )}
          {loaded && log.queued.map((turn) => <Queued key={turn.seq} turn={turn} steering={turn.steer && running} />)}
          {!loaded && !error && (
            <Waiting>
              {log.seq || session.hibernated
                ? `Reading ${count(session.turn_count, "turn")}…`
                : "Opening the session. One that sleeps takes a moment to wake…"}
            </Waiting>
          )}
          {error && (refused ? <Failure error={error} /> : <Waiting>{error.status > 0 && `${error.message}. `}Reconnecting…</Waiting>)}
          {unsent.map((outgoing) => (
            <Unsent key={outgoing.key} outgoing={outgoing} outbox={outbox} />
          ))}
        </div>
      </section>
      {away && (
        <button type="button" class="button to-end" onClick={toEnd}>
          <Icon name="down" />
          Latest
        </button>
      )}
    </div>
  );
}
