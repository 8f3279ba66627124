import { type Api, asApiError, sessionPath } from "../api/client";
import { pause } from "../api/follow";
import type { Session, TurnResult } from "../api/types";
import type { Log } from "../log/model";
import { type Cell, stored } from "./cell";
import { Draft, type Message } from "./draft";
import { drop, randomId, store } from "./uploads";

const retryMs = 2_000;

/** A prompt that was sent, and that the log has yet to show. */
export interface Outgoing extends Message {
  /** The idempotency key, which makes it safe to send again after any failure or a reload. */
  key: string;
  steer?: boolean;
  /** The agent that the session was switching to. If the switch is withdrawn, the turn is rejected and does not run on the old one. */
  agent?: string;
  /** How far the log had come when it was written. */
  after: number;
  /** The turn's name, once the session has it. */
  turn?: string;
  trouble?: string;
  /** The trouble is one that sending again will not mend by itself. */
  refused?: boolean;
}

/** The log may show a turn before the gateway has said what it is called. */
export function shownBy(log: Log, { turn, prompt, after, files = [] }: Outgoing): boolean {
  const turns = [...log.queued, ...log.entries].filter((entry) => entry.kind === "turn");
  const steers = turns.flatMap(({ items }) => items.filter((item) => item.kind === "steer"));
  return [...turns, ...steers].some((shown) => {
    if (turn) return shown.name === turn;
    const sameFiles = files.map(({ digest }) => digest ?? "?").join() === (shown.attachments ?? []).map(({ digest }) => digest).join();
    return shown.seq > after && (!prompt || shown.prompt === prompt) && sameFiles;
  });
}

/** A prompt whose files are not all in the session has never been posted, so it can be taken back. */
export const isUploading = ({ files = [] }: Outgoing): boolean => files.some(({ digest }) => !digest);

/** Only this tab has such a prompt, and it sends it until the session has accepted or refused it. */
const isHeld = ({ turn, refused }: Outgoing): boolean => !turn && !refused;

/** A session that was deleted and made again is another one. */
const nameOf = (api: Api, session: Session): string => [api.namespace, session.id, session.created_at].join("/");

const storedPrompts = (name: string) => stored<Outgoing[]>(`outbox/${name}`, []);

/** What a user has written to one session. It sends prompts in order, whichever session is on the screen. */
export class Outbox {
  private static readonly all = new Map<string, Outbox>();

  readonly draft: Draft;
  readonly prompts: Cell<Outgoing[]>;
  private sending = false;

  static of(api: Api, session: Session): Outbox {
    const name = nameOf(api, session);
    const outbox = Outbox.all.get(name) ?? new Outbox(api, session.id, name);
    Outbox.all.set(name, outbox);
    outbox.api = api;
    return outbox;
  }

  /** Goes on sending the prompts that were held when the page was reloaded. */
  static resume(api: Api, sessions: Session[]) {
    for (const session of sessions) {
      if (storedPrompts(nameOf(api, session)).value.some(isHeld)) void Outbox.of(api, session).flush();
    }
  }

  /** Closing the tab now would lose a prompt. */
  static get holding(): boolean {
    return [...Outbox.all.values()].some((outbox) => outbox.next());
  }

  private constructor(
    private api: Api,
    private readonly session: string,
    name: string,
  ) {
    this.draft = new Draft(name, (file) => store(this.api, session, file));
    this.prompts = storedPrompts(name);
  }

  send(message: Message, after = 0, delivery: Pick<Outgoing, "steer" | "agent"> = {}) {
    this.prompts.set([...this.prompts.value, { ...message, ...delivery, key: randomId(), after }]);
    void this.flush();
  }

  retry(key: string) {
    this.change(key, { trouble: undefined, refused: false });
    void this.flush();
  }

  /** Puts a prompt that was refused, or is still uploading, back in the draft. */
  takeBack(outgoing: Outgoing) {
    this.draft.putBack(outgoing);
    this.remove(outgoing.key);
    for (const file of outgoing.files ?? []) void this.draft.store(file);
  }

  /** Forgets a prompt that the log shows. */
  finish({ key, files = [] }: Outgoing) {
    for (const file of files) drop(file);
    this.remove(key);
  }

  private remove(key: string) {
    this.prompts.set(this.prompts.value.filter((outgoing) => outgoing.key !== key));
  }

  async flush() {
    if (this.sending) return;
    this.sending = true;
    for (let next = this.next(); next; next = this.next()) {
      try {
        await this.deliver(next);
      } catch (error) {
        const failure = asApiError(error);
        // A stalled session takes the prompt once it is mended.
        const refused = !failure.passing && failure.code !== "session_stalled";
        this.change(next.key, { trouble: failure.message, refused });
        if (!refused) await pause(retryMs);
      }
    }
    this.sending = false;
  }

  private async deliver({ key, prompt, steer, agent, files: unstored = [] }: Outgoing) {
    const wanted = () => this.prompts.value.some((outgoing) => outgoing.key === key);
    let files = unstored;
    for (const [at, file] of unstored.entries()) {
      const digest = await store(this.api, this.session, file);
      if (!wanted()) return;
      files = files.with(at, { ...file, digest });
      this.change(key, { files });
    }
    const attachments = files.map(({ name, digest }) => ({ name, digest }));
    const body = { prompt: prompt || undefined, steer, attachments, agent_id: agent };
    const turn = await this.api.post<TurnResult>(sessionPath(this.session, "turns"), body, key);
    this.change(key, { turn: turn.name, trouble: undefined });
  }

  private next(): Outgoing | undefined {
    return this.prompts.value.find(isHeld);
  }

  private change(key: string, change: Partial<Outgoing>) {
    this.prompts.set(this.prompts.value.map((outgoing) => (outgoing.key === key ? { ...outgoing, ...change } : outgoing)));
  }
}
