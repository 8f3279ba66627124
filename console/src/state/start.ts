// The form for a new session. All of it is kept together, so that a prompt never comes back without its settings.

import { type Api, asApiError } from "../api/client";
import type { Session } from "../api/types";
import { Cell, stored } from "./cell";
import { Draft } from "./draft";
import { Outbox } from "./outbox";
import { randomId } from "./uploads";

export interface Settings {
  name: string;
  /** "" is the agent's. */
  permissions: string;
  /** Until the user chooses, it is the gateway's default. */
  shared?: boolean;
}

const blank: Settings = { name: "", permissions: "" };

export const draft = new Draft("new");
export const settings = stored("new", blank);
/** The agent is also offered for the next session. */
export const lastAgent = stored("agent", "");
/** A request is on its way. The user may leave the form and come back meanwhile. */
export const starting = new Cell(false);
/** The idempotency key of a request that has had no clear answer. */
const key = stored("new-key", "");

export const nameRule = "Use up to 63 lower-case letters, digits, hyphens and dots. Start and end each part with a letter or a digit.";

export const isName = (name: string): boolean =>
  name.length <= 63 && name.split(".").every((part) => /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(part));

/** Makes the session, sends it the draft and empties the form. Calling it again after any failure makes no second session. */
export async function start(api: Api, agent: string, shared: boolean): Promise<Session> {
  const { name, permissions } = settings.value;
  const request = { agent_id: agent, id: name.trim() || undefined, permissions: permissions || undefined, shared };
  let session = await create(api, request);
  if (session.turn_count > 0 || session.closed) {
    // The user has found the session of an old request, and used it. This form is meant for another.
    key.set("");
    session = await create(api, request);
  }
  key.set("");
  settings.set(blank);
  if (!draft.empty) Outbox.of(api, session).send(draft.take());
  return session;
}

async function create(api: Api, request: object): Promise<Session> {
  key.set(key.value || randomId());
  try {
    return await api.post<Session>("sessions", request, key.value);
  } catch (error) {
    if (asApiError(error).code === "idempotency_key_reused") key.set("");
    throw error;
  }
}
