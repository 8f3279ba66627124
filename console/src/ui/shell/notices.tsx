import { useEffect, useLayoutEffect } from "preact/hooks";
import type { ApiError } from "../../api/client";
import { useCell } from "../../state/cell";
import { complaint, dismiss } from "../../state/complaint";
import { Outbox } from "../../state/outbox";
import { href, route } from "../../state/route";
import { count } from "../../text/format";
import { CopyButton } from "../kit/copy";
import { Icon, IconButton } from "../kit/icon";
import { Banner } from "../kit/notice";

/** What concerns the user on any page. It has a row of its own, so it covers nothing. */
export function Notices({ outage }: { outage?: ApiError }) {
  const open = useCell(Outbox.onScreen);
  const elsewhere = useCell(Outbox.all).filter((outbox) => outbox !== open);
  return (
    <div class="notices">
      {outage && <Banner tone="warning">{outage.message} Trying again…</Banner>}
      {elsewhere.map((outbox) => (
        <Undelivered key={outbox.name} outbox={outbox} />
      ))}
      <Complaint offline={outage !== undefined} />
    </div>
  );
}

/** The session may have gone, so what it refused can be copied and discarded from here. */
function Undelivered({ outbox }: { outbox: Outbox }) {
  const { namespace, session } = outbox;
  const unsent = useCell(outbox.prompts).filter(({ turn, withdrawn }) => !turn && !withdrawn);
  if (!unsent.some(({ trouble }) => trouble)) return null;
  const refused = unsent.filter((outgoing) => outgoing.refused);
  function discard() {
    for (const outgoing of refused) outbox.withdraw(outgoing);
  }
  const actions = refused.length > 0 && (
    <>
      <CopyButton text={refused.map(({ prompt }) => prompt).join("\n\n")} label="Copy what was not sent" />
      <button type="button" class="button" onClick={discard}>
        Discard
      </button>
    </>
  );
  return (
    <Banner tone="warning" action={actions}>
      {refused.length > 0 ? "Not sent" : "Waiting to be sent"}: {count(refused.length || unsent.length, "message")} to{" "}
      <a class="link" href={href({ namespace, session: session.id })}>
        {session.id}
      </a>
      . {refused[0]?.trouble}
    </Banner>
  );
}

const dismissIfUnreachable = () => dismiss(({ cause }) => cause?.passing === true);

function Complaint({ offline }: { offline: boolean }) {
  const shown = useCell(complaint);
  useLayoutEffect(() => route.listen(() => dismiss()), []);
  useEffect(() => void (offline || dismissIfUnreachable()), [offline]);
  useEffect(() => {
    addEventListener("online", dismissIfUnreachable);
    return () => removeEventListener("online", dismissIfUnreachable);
  }, []);
  if (!shown) return null;
  return (
    <div class="banner complaint" role="alert">
      <Icon name="warning" />
      <p>{shown.text}</p>
      <IconButton icon="close" label="Dismiss" onClick={() => dismiss()} />
    </div>
  );
}
