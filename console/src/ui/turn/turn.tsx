import { useEffect, useMemo, useState } from "preact/hooks";
import type { TurnResult } from "../../api/types";
import { asking, type Mark, type Turn } from "../../log/model";
import { cost, delay, duration, moment, tokens } from "../../text/format";
import { readable } from "../../text/safe";
import { CopyButton } from "../kit/copy";
import { Icon, Spinner } from "../kit/icon";
import { Banner } from "../kit/notice";
import { SendAgain } from "../session/resend";
import { Items } from "./items";
import { Said } from "./said";

export function TurnView({ turn }: { turn: Turn }) {
  // Preact passes over a node that it has rendered before, so a delta costs the other turns nothing.
  return useMemo(
    () => (
      <article class="turn">
        <Said text={turn.prompt} files={turn.attachments} by={turn.by} />
        <Items items={turn.items} />
        {turn.result ? <Outcome result={turn.result} /> : <Working turn={turn} />}
        {turn.result?.phase === "Failed" && <SendAgain turn={turn} />}
      </article>
    ),
    [turn],
  );
}

const working = "Working…";

function Working({ turn }: { turn: Turn }) {
  if (turn.paused || asking(turn.items).length > 0) return null;
  const last = turn.items.at(-1);
  return (
    <p class="status">
      <Spinner />
      {last?.kind === "mark" && last.wait ? <Countdown key={last.seq} wait={last.wait} /> : working}
    </p>
  );
}

/** The browser's clock may be behind the cluster's, so no more is ever left than the whole wait. */
function Countdown({ wait }: { wait: NonNullable<Mark["wait"]> }) {
  const [end] = useState(() => Math.min(wait.until, Date.now() + wait.ms));
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return <>{now < end ? `Trying the model again in ${delay(end - now)}` : working}</>;
}

function Outcome({ result }: { result: TurnResult }) {
  const { phase, usage, startedAt, finishedAt, output } = result;
  const facts = [
    phase === "Cancelled" && (result.cancelledBy ? `Cancelled by ${result.cancelledBy}` : "Cancelled"),
    result.agent,
    result.provider,
    usage.totalTokens > 0 && tokens(usage.totalTokens),
    Number(usage.cost) > 0 && `cost ${cost(usage.cost)}`,
    startedAt && finishedAt && duration(Date.parse(finishedAt) - Date.parse(startedAt)),
  ];
  return (
    <>
      {phase === "Failed" && (
        <div class="failed-turn">
          <Icon name="warning" />
          <p>
            <strong>Failed: {result.stopReason}.</strong> {readable(result.message ?? "")}
          </p>
        </div>
      )}
      {result.filesTruncated && (
        <Banner tone="warning">The list of changed files is incomplete. There were too many, or some could not be read.</Banner>
      )}
      <footer class="status">
        <span title={finishedAt && moment(finishedAt)}>{facts.filter(Boolean).join(" · ")}</span>
        {output && <CopyButton text={readable(output)} label="Copy the answer" />}
      </footer>
    </>
  );
}
