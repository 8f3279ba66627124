import type { ComponentChildren } from "preact";
import { useCallback } from "preact/hooks";
import { triggerPath } from "../../api/client";
import type { Trigger, TriggerRights } from "../../api/types";
import { useApi, useLoad } from "../../state/load";
import { useManualRun } from "../../state/manual-run";
import { href } from "../../state/route";
import { moment, zonedMoment } from "../../text/format";
import { readable } from "../../text/safe";
import { Copyable } from "../kit/copy";
import { Icon } from "../kit/icon";
import { PhaseLabel } from "../kit/phase";
import { SessionLink } from "./runs";

/** A trigger's settings and state. With linked, it leads to the page that has its runs. */
export function TriggerCard({ trigger, linked }: { trigger: Trigger; linked?: boolean }) {
  const { id, source, cron, time_zone, repository, url, ready, problem, suspended, next_run_at, last_outcome: last } = trigger;
  const page = href({ trigger: id });
  return (
    <article class="trigger" aria-label={id}>
      <header>
        {linked && (
          <h2>
            <a href={page}>{id}</a>
          </h2>
        )}
        <PhaseLabel phase={ready ? "Ready" : problem ? "Not ready" : "Pending"} />
        {suspended && <PhaseLabel phase="Suspended" />}
      </header>
      {problem && <Problem {...problem} />}
      {trigger.report_problem && <Problem {...trigger.report_problem} />}
      {!ready && !problem && <p class="hint">The trigger program has not checked these settings yet. If this lasts, see that it runs.</p>}
      {suspended && <p class="hint">It starts no run while spec.suspend is set. Events wait, and a schedule's times are skipped.</p>}
      <dl>
        <Fact name="Source">
          {source} {cron && <code>{cron}</code>} {time_zone} {repository}
        </Fact>
        <Fact name="Agent">{trigger.agent_id}</Fact>
        {trigger.owner && <Fact name="Private to">{trigger.owner}</Fact>}
        {next_run_at && !suspended && <Fact name="Next run">{zonedMoment(next_run_at)}</Fact>}
        <Fact name="Runs">
          {trigger.active} active, {trigger.waiting} waiting
        </Fact>
        <Fact name="Last outcome">
          {last ? (
            <>
              <PhaseLabel phase={last.phase} /> {last.reason} {last.finished_at && <p class="hint">{moment(last.finished_at)}</p>}
              <SessionLink run={last} />
            </>
          ) : (
            "None yet"
          )}
        </Fact>
      </dl>
      {url && !linked && <Copyable text={url} label="Copy the webhook's URL" />}
      <footer>
        {linked && (
          <a class="button" href={page}>
            Show runs
          </a>
        )}
        {source !== "Forge" && <RunNow trigger={trigger} />}
      </footer>
    </article>
  );
}

function Fact({ name, children }: { name: string; children: ComponentChildren }) {
  return (
    <div>
      <dt class="hint">{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

function Problem({ reason, message }: NonNullable<Trigger["problem"]>) {
  const text = readable(message);
  // Other messages may quote a remote server, whose words must not be offered as a command.
  const at = reason === "SecretNotGranted" ? text.indexOf("kubectl ") : -1;
  return (
    <>
      <div class="failed-turn">
        <Icon name="warning" />
        <p>
          <strong>{reason}.</strong> {at < 0 ? text : text.slice(0, at)}
        </p>
      </div>
      {at >= 0 && <Copyable text={text.slice(at)} label="Copy the command" />}
    </>
  );
}

function RunNow({ trigger: { id, source } }: { trigger: Trigger }) {
  const api = useApi();
  const rights = useLoad(useCallback((signal) => api.get<TriggerRights>(triggerPath(id, "rights"), signal), [api, id]));
  const { start, busy, unsure, started, refusal } = useManualRun(id);
  // If the rights could not be read, the button stays, and the API server decides.
  if (!rights.value?.run && !rights.error) return null;
  return (
    <>
      <button type="button" class="button" aria-disabled={busy} onClick={start}>
        {unsure ? "Try again" : "Run now"}
      </button>
      <p class={refusal || unsure ? "bad" : "hint"} role="status">
        {unsure
          ? "No clear answer came, so the run may have started. Trying again will not start a second one."
          : refusal
            ? `Could not run it: ${refusal}`
            : started
              ? `Created the run ${started.id}.`
              : source === "Webhook" && "A run from here has the empty payload {}."}
      </p>
    </>
  );
}
