import type { TriggerRun } from "../../api/types";
import { href } from "../../state/route";
import { duration, moment } from "../../text/format";
import { PhaseLabel } from "../kit/phase";
import { Phrase } from "../kit/text";

export function Runs({ title, runs, none }: { title: string; runs: TriggerRun[]; none: string }) {
  return (
    <section aria-label={title}>
      <h2>{title}</h2>
      {runs.length === 0 ? (
        <p class="hint">{none}</p>
      ) : (
        <ul class="runs">
          {runs.map((run) => (
            <Run key={run.id} run={run} />
          ))}
        </ul>
      )}
    </section>
  );
}

function Run({ run }: { run: TriggerRun }) {
  const { id, event, phase, reason, message = "", received_at, started_at, finished_at } = run;
  const facts = [
    received_at && moment(received_at),
    started_at && finished_at && `took ${duration(Date.parse(finished_at) - Date.parse(started_at))}`,
    id,
  ];
  return (
    <li>
      <PhaseLabel phase={phase} />
      <div>
        {event && <Phrase text={event} />}
        {(reason || message) && (
          <p>
            {reason && <strong>{reason}.</strong>} <Phrase text={message} />
          </p>
        )}
        <p class="hint">{facts.filter(Boolean).join(" · ")}</p>
      </div>
      <SessionLink run={run} />
    </li>
  );
}

export function SessionLink({ run: { session_id } }: { run: TriggerRun }) {
  if (!session_id) return null;
  return (
    <a class="link" href={href({ session: session_id })} title={session_id}>
      Open the session
    </a>
  );
}
