import type { ComponentChildren } from "preact";
import { type ApiError, triggerPath } from "../../api/client";
import type { LatestRuns, Trigger } from "../../api/types";
import { useApi, usePolled } from "../../state/load";
import { href } from "../../state/route";
import { IconLink } from "../kit/icon";
import { Banner, Empty, Failure, Waiting } from "../kit/notice";
import { usePaged } from "../kit/paged";
import { TriggerCard } from "./card";
import { Runs } from "./runs";

export function TriggerListPage() {
  const api = useApi();
  const { value, error } = usePolled<{ data: Trigger[] }>(api, "triggers");
  const [shown, more] = usePaged(value?.data.length ?? 0, 25, "triggers");
  return (
    <Frame title="Triggers" back={<IconLink class="to-list" icon="back" label="Sessions" href={href({})} />} stale={value && error}>
      {!value ? (
        <Unread error={error} forbidden={`You may not list the triggers in ${api.namespace}`} />
      ) : value.data.length === 0 ? (
        <Empty title={`There are no triggers in ${api.namespace}`} icon="trigger">
          <p>A trigger starts an agent on a schedule, from a webhook, or from a repository's issues and pull requests.</p>
          <p>
            Someone with the role parley-admin creates one as an AgentTrigger. <code>kubectl explain agenttrigger.spec</code> describes its
            fields, and Parley's guide "A nightly agent" has an example.
          </p>
        </Empty>
      ) : (
        <section aria-label="Triggers">
          {value.data.slice(0, shown).map((trigger) => (
            <TriggerCard key={trigger.id} trigger={trigger} linked />
          ))}
          {more}
        </section>
      )}
    </Frame>
  );
}

export function TriggerPage({ id }: { id: string }) {
  const api = useApi();
  const { value: trigger, error } = usePolled<Trigger>(api, triggerPath(id));
  const { value: latest, error: runsError } = usePolled<LatestRuns>(api, trigger && triggerPath(id, "runs"));
  const back = <IconLink icon="back" label="All triggers" href={href({ trigger: "" })} />;
  return (
    <Frame title={id} back={back} stale={trigger && (error ?? runsError)}>
      {trigger ? (
        <TriggerCard trigger={trigger} />
      ) : error?.status === 404 ? (
        <Empty title="No such trigger">
          <p>
            There is no trigger {id} in {api.namespace}. It may have been deleted.
          </p>
        </Empty>
      ) : (
        <Unread error={error} forbidden="You may not read this trigger" />
      )}
      {latest && (
        <>
          <Runs title="Latest runs" runs={latest.runs} none="Nothing has run yet." />
          <Runs title="Latest skips" runs={latest.skips} none="Nothing has been skipped." />
        </>
      )}
    </Frame>
  );
}

interface FrameProps {
  title: string;
  back: ComponentChildren;
  /** Why what is shown could not be read again. */
  stale?: ApiError;
  children: ComponentChildren;
}

function Frame({ title, back, stale, children }: FrameProps) {
  return (
    <main class="page">
      <header class="bar session-bar">
        <div class="title">
          {back}
          <h1 tabIndex={-1}>{title}</h1>
        </div>
      </header>
      {stale && <Banner tone="warning">This may be out of date. {stale.message}</Banner>}
      <div class="scroll">
        <div class="report">{children}</div>
      </div>
    </main>
  );
}

function Unread({ error, forbidden }: { error?: ApiError; forbidden: string }) {
  if (!error) return <Waiting>Loading…</Waiting>;
  return <Failure error={error} title={error.status === 403 ? forbidden : undefined} />;
}
