import { type Field, isString, textOf } from "../../log/fields";
import { type Call, isStreamCut, maxStreamedBytes } from "../../log/model";
import { replacement } from "../../text/diff";
import { bytes } from "../../text/format";
import { Diff } from "../kit/diff";
import { Fold } from "../kit/fold";
import { Icon, Spinner } from "../kit/icon";
import { Output } from "../kit/output";
import { Exact, Phrase, Plain, Prose } from "../kit/text";
import { Attachments } from "./attachments";

/** The members that best say what a call is about, in Parley's tools and the CLIs'. */
const telling = ["command", "pattern", "path", "file_path", "filePath", "name", "query", "label"];
const faults = { done: undefined, failed: "Failed", blocked: "Blocked", denied: "Denied", stopped: "Stopped", skipped: "Not run" };

function subjectOf({ input }: Call): string {
  const field = [...telling.map((name) => input.find((field) => field.name === name)), ...input].find((field) => field && isString(field));
  return field ? textOf(field).trim().slice(0, 200) : "";
}

export function CallView({ call }: { call: Call }) {
  const { approval, outcome } = call;
  const allowed = approval?.forSession ? "Allowed for this session" : "Approved";
  const summary = (
    <>
      <Verdict running={!outcome} fault={outcome && faults[outcome]} mild={outcome === "stopped" || outcome === "skipped"} />
      <strong>
        <Exact name text={call.name} />
      </strong>
      <span class="subject">
        <Exact name text={subjectOf(call)} />
      </span>
      {approval?.decision === "Allow" && <span class="tag">{allowed}</span>}
      {approval?.by && (
        <span class="tag owner" title={approval.by}>
          <bdi>by {approval.by}</bdi>
        </span>
      )}
    </>
  );
  return (
    <Fold class="step" summary={summary} open={call.attachments !== undefined}>
      <Input fields={call.input} />
      {approval?.decision && (
        <p class="hint">
          {approval.decision === "Allow" ? allowed : "Denied"}
          {approval.by && ` by ${approval.by}`}
          {approval.reason && ": "}
          <Phrase text={approval.reason ?? ""} />
        </p>
      )}
      {call.notes.length > 0 && <Prose text={call.notes.join("\n")} />}
      {call.output && (
        <dl class="fields">
          <div>
            <dt>output</dt>
            <dd>
              <Output text={call.output} running={!outcome} />
            </dd>
          </div>
        </dl>
      )}
      {!outcome && isStreamCut(call) && (
        <p class="hint">Only the first {bytes(maxStreamedBytes)} are sent while a command runs. Its last lines are shown when it ends.</p>
      )}
      <Attachments files={call.attachments} />
    </Fold>
  );
}

/** How a call or a child stands. A fault is in words too, because colour alone says nothing to some. A mild one is no failure. */
export function Verdict({ running, fault, mild }: { running: boolean; fault?: string; mild?: boolean }) {
  if (running) return <Spinner />;
  return (
    <>
      <Icon name={mild ? "stop" : fault ? "close" : "check"} />
      {fault && <span class={mild ? "tag" : "tag bad"}>{fault}</span>}
    </>
  );
}

/** Every member of a call's input, as it was written. The two texts of an edit are shown as a diff. */
export function Input({ fields, whole }: { fields: Field[]; whole?: boolean }) {
  const only = (name: string) => {
    const named = fields.filter((field) => field.name.toLowerCase() === name);
    return named.length === 1 ? named.find(isString) : undefined;
  };
  const [before, after] = [only("old_text"), only("new_text")];
  const edit = before && after ? [before, after] : [];
  return (
    <dl class="fields">
      {fields.map(
        (field, at) =>
          !edit.includes(field) && (
            <div key={at}>
              <dt>
                <Exact name text={field.name} />
              </dt>
              <dd>{whole ? <Plain exact whole text={textOf(field)} /> : <Output exact text={textOf(field)} />}</dd>
            </div>
          ),
      )}
      {before && after && (
        <div>
          <dt>old_text → new_text</dt>
          <dd>
            <Diff whole={whole} lines={replacement(textOf(before), textOf(after))} />
          </dd>
        </div>
      )}
    </dl>
  );
}
