import { asking, type Child, type Item, type Mark, type Reply } from "../../log/model";
import { readable } from "../../text/safe";
import { Fold } from "../kit/fold";
import { Icon, Spinner } from "../kit/icon";
import { Output } from "../kit/output";
import { Exact, Markdown, Prose } from "../kit/text";
import { ApprovalView } from "./approval";
import { CallView, Verdict } from "./call";
import { ChangesView } from "./changes";
import { Said } from "./said";

export function Items({ items }: { items: Item[] }) {
  return items.map((item) => <ItemView key={`${item.kind}${item.seq}`} item={item} />);
}

function ItemView({ item }: { item: Item }) {
  switch (item.kind) {
    case "reply":
      return <ReplyView reply={item} />;
    case "call":
      return item.approval && asking([item]).length > 0 ? <ApprovalView call={item} approval={item.approval} /> : <CallView call={item} />;
    case "child":
      return <ChildView child={item} />;
    case "changes":
      return <ChangesView files={item.files} />;
    case "steer":
      return (
        <div class="turn steer">
          <Said heading="Steering message" text={item.prompt} files={item.attachments} by={item.by} />
          <p class="status">Steered this turn</p>
        </div>
      );
    case "mark":
      return <MarkView mark={item} />;
  }
}

function ReplyView({ reply }: { reply: Reply }) {
  return (
    <>
      {reply.reasoning && (
        <Fold class="aside" summary="Reasoning">
          <Prose text={reply.reasoning} />
        </Fold>
      )}
      {reply.text && <Markdown text={reply.text} streaming={reply.streaming} />}
    </>
  );
}

function ChildView({ child }: { child: Child }) {
  const { stopReason, cause } = child;
  const summary = (
    <>
      <Verdict running={!stopReason} fault={stopReason === "Done" ? undefined : stopReason} mild={stopReason === "Cancelled"} />
      <strong>Delegate</strong>
      <span class="subject">
        <Exact name text={child.label} />
      </span>
    </>
  );
  return (
    <Fold class="step child" summary={summary} open={!stopReason} pinned={asking(child.items).length > 0}>
      {child.prompt && (
        <blockquote>
          <Prose text={child.prompt} />
        </blockquote>
      )}
      <Items items={child.items} />
      {cause && <p class="bad">{readable(cause)}</p>}
    </Fold>
  );
}

export function MarkView({ mark }: { mark: Mark }) {
  const words = (
    <>
      {mark.setup === "running" ? <Spinner /> : <Icon name={mark.topic} />}
      <span class={mark.setup && "plain"}>{readable(mark.text)}</span>
    </>
  );
  if (!mark.detail) return <p class={`aside ${mark.topic}`}>{words}</p>;
  return (
    <Fold class={`aside ${mark.topic}`} summary={words}>
      {mark.setup ? <Output text={mark.detail} running={mark.setup === "running"} /> : <Prose reveal text={mark.detail} />}
    </Fold>
  );
}
