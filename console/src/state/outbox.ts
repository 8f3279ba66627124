import { type Api, ApiError, asApiError, commandWaitSeconds, sessionPath } from "../api/client";
import { pause } from "../api/follow";
import { inLane } from "../api/lanes";
import { isLocked, type ListedSession, type Session, type TurnResult } from "../api/types";
import { Cell, stored } from "./cell";
import { complain } from "./complaint";
import { Draft, type Message } from "./draft";
import { isHeld, type Outgoing } from "./outgoing";
import { namesIn } from "./storage";
import { drop, randomId, store } from "./uploads";

const retryMs = 2_000;
/** Each repeat lets the gateway wait longer, up to this, so that a slow cluster gets the time that it needs. */
const maxWaitSeconds = 8;

/** A session that was deleted and made again is another one. */
type Address = Pick<Session, "id" | "created_at">;

/** What a user has written to one session. It sends prompts in order, whichever session is on the screen. */
export class Outbox {
  private static readonly byName = new Map<string, Outbox>();
  /** Every outbox of the tab. It is set again whenever the prompts of one change. */
  static readonly all = new Cell<Outbox[]>([]);
  /** The one whose prompts a conversation shows. */
  static readonly onScreen = new Cell<Outbox | undefined>(undefined);

  readonly draft: Draft;
  readonly prompts: Cell<Outgoing[]>;
  private sending = false;
  /** The attempts that have failed in a row. */
  private failures = 0;

  static of(api: Api, { id, created_at }: Address): Outbox {
    const name = [api.namespace, id, created_at].join("/");
    const outbox = Outbox.byName.get(name) ?? new Outbox(api, { id, created_at }, name);
    Outbox.byName.set(name, outbox);
    outbox.api = api;
    return outbox;
  }

  /** Goes on sending, in every namespace, the prompts that a reload or an expired token has held up. */
  static resume(connect: (namespace: string) => Api) {
    for (const name of new Set([...namesIn("outbox"), ...Outbox.byName.keys()])) {
      const [namespace = "", id = "", created_at = ""] = name.split("/");
      const outbox = Outbox.of(connect(namespace), { id, created_at });
      if (outbox.next()) outbox.failures ||= 1;
      void outbox.flush();
    }
    Outbox.announce();
  }

  /** Closing the tab now would lose a prompt, or let one run that was withdrawn. */
  static get holding(): boolean {
    return [...Outbox.byName.values()].some((outbox) => outbox.next());
  }

  private static announce() {
    Outbox.all.set([...Outbox.byName.values()]);
  }

  private constructor(
    private api: Api,
    readonly session: Address,
    readonly name: string,
  ) {
    this.draft = new Draft(name, (file) => store(this.api, session.id, file));
    this.prompts = stored<Outgoing[]>(`outbox/${name}`, []);
    this.prompts.listen(Outbox.announce);
  }

  get namespace(): string {
    return this.api.namespace;
  }

  send(message: Message, after = 0, delivery: Pick<Outgoing, "steer" | "agent"> = {}) {
    this.prompts.set([...this.prompts.value, { ...message, ...delivery, key: randomId(), after }]);
    void this.flush();
  }

  retry(key: string) {
    this.change(key, { trouble: undefined, refused: false });
    this.failures ||= 1;
    void this.flush();
  }

  /** Withdraws a prompt, and puts it back in the draft. */
  takeBack(outgoing: Outgoing) {
    this.draft.putBack(outgoing);
    this.recall(outgoing);
    for (const file of outgoing.files ?? []) void this.draft.store(file);
  }

  withdraw(outgoing: Outgoing) {
    for (const file of outgoing.files ?? []) drop(file);
    this.recall(outgoing);
  }

  /** Forgets a prompt that the log shows. */
  finish({ key, files = [] }: Outgoing) {
    for (const file of files) drop(file);
    this.remove(key);
  }

  /** A prompt that may have reached the session is cancelled there, before any later one is sent. */
  private recall({ key }: Outgoing) {
    const { unsure, turn } = this.find(key) ?? {};
    if (unsure || turn) this.change(key, { withdrawn: true, prompt: "", files: [], turn: undefined, refused: false });
    else this.remove(key);
    void this.flush();
  }

  private async flush() {
    if (this.sending) return;
    this.sending = true;
    for (let next = this.next(); next; next = this.next()) {
      try {
        await this.attempt(next);
        this.failures = 0;
      } catch (error) {
        const failure = asApiError(error);
        // Signing in again resumes it.
        if (failure.status === 401) break;
        this.failures++;
        if (mayPass(failure)) await this.wait(failure);
        else this.giveUp(next, failure);
      }
    }
    this.sending = false;
  }

  private async wait(failure: ApiError) {
    const slow = failure.code === "timeout";
    const trouble = slow ? "The session is not ready for it." : failure.message;
    // What holds up the first prompt holds up those behind it.
    this.prompts.set(this.prompts.value.map((outgoing) => (isHeld(outgoing) ? { ...outgoing, trouble } : outgoing)));
    // A session that is only waking is asked again at once.
    if (!slow || this.failures > 1) await pause(retryMs);
  }

  private giveUp({ key, withdrawn }: Outgoing, failure: ApiError) {
    if (withdrawn) {
      this.remove(key);
      if (failure.status !== 404) complain(`Could not withdraw a message to ${this.session.id}: ${failure.message}`);
    } else if (!this.find(key)?.withdrawn) {
      this.change(key, { trouble: failure.message, refused: true });
    }
  }

  private async attempt({ key, withdrawn }: Outgoing) {
    const waitSeconds = this.failures > 0 ? await this.lookAgain() : commandWaitSeconds;
    const post = (route: string, body: object) =>
      this.api.command(sessionPath(this.session.id, route), { body, idempotencyKey: key, waitSeconds });
    const inTurn = (request: () => Promise<unknown>) => (this.failures > 0 ? inLane("repeats", request) : request());
    if (withdrawn) {
      await inTurn(() => post("withdraw-turn", {}));
      return this.remove(key);
    }
    await this.upload(key);
    await inTurn(() => this.deliver(key, (body) => post("turns", body)));
  }

  /** Makes sure that the name still stands for the same session, and returns how long it is worth waiting for. */
  private async lookAgain(): Promise<number> {
    const found = await this.api.get<ListedSession>(sessionPath(this.session.id), AbortSignal.timeout(60_000));
    if (isLocked(found)) throw new ApiError(403, "The session is no longer open to you.");
    if (found.created_at !== this.session.created_at) throw new ApiError(404, "The session was deleted, and another has its name.");
    return found.stalled ? 1 : Math.min(commandWaitSeconds + this.failures, maxWaitSeconds);
  }

  private async upload(key: string) {
    for (const file of this.wanted(key)?.files ?? []) {
      if (!this.wanted(key)) return;
      const digest = await store(this.api, this.session.id, file);
      this.change(key, { files: this.find(key)?.files?.map((other) => (other.id === file.id ? { ...other, digest } : other)) });
    }
  }

  private async deliver(key: string, post: (body: object) => Promise<Response>) {
    const outgoing = this.wanted(key);
    if (!outgoing) return;
    const { prompt, steer, agent, files = [], unsure } = outgoing;
    const attachments = files.map(({ name, digest }) => ({ name, digest }));
    this.change(key, { unsure: true });
    try {
      const turn: TurnResult = await (await post({ prompt: prompt || undefined, steer, attachments, agent_id: agent })).json();
      if (this.wanted(key)) this.change(key, { turn: turn.name, trouble: undefined });
    } catch (error) {
      // A refusal speaks only for this attempt.
      if (!mayPass(asApiError(error))) this.change(key, { unsure });
      throw error;
    }
  }

  private next(): Outgoing | undefined {
    return this.prompts.value.find(isHeld);
  }

  private find(key: string): Outgoing | undefined {
    return this.prompts.value.find((outgoing) => outgoing.key === key);
  }

  /** The user may withdraw a prompt during any wait. */
  private wanted(key: string): Outgoing | undefined {
    return this.prompts.value.find((outgoing) => outgoing.key === key && !outgoing.withdrawn);
  }

  private change(key: string, change: Partial<Outgoing>) {
    this.prompts.set(this.prompts.value.map((outgoing) => (outgoing.key === key ? { ...outgoing, ...change } : outgoing)));
  }

  private remove(key: string) {
    this.prompts.set(this.prompts.value.filter((outgoing) => outgoing.key !== key));
  }
}

/** A stalled session takes the prompt once it is mended. */
const mayPass = (failure: ApiError): boolean => failure.passing || failure.code === "session_stalled";
