import { createParser, type EventSourceMessage } from "eventsource-parser";
import { inLane } from "./lanes";
import type { Failure } from "./types";

/** The gateway sends a comment every 15 s, so a stream that is silent for this long is dead. */
const silenceMs = 50_000;

/** How long the gateway may wait for a session to act on a command. The list and the log show what happens after that. */
export const commandWaitSeconds = 2;
/** A command that has had no answer for this long has lost its connection. */
const commandTimeoutMs = 60_000;

export class ApiError extends Error {
  /** A status of 0 means that no answer came. */
  constructor(
    readonly status: number,
    message: string,
    readonly code = "",
  ) {
    super(message);
  }

  /** The same request may yet succeed. */
  get passing(): boolean {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** fetch and its readers fail only for want of a network, and with words that help nobody. */
export function asApiError(error: unknown): ApiError {
  return error instanceof ApiError ? error : new ApiError(0, "The gateway cannot be reached.");
}

interface Options {
  method?: "POST" | "DELETE";
  body?: object;
  idempotencyKey?: string;
  waitSeconds?: number;
  signal?: AbortSignal;
}

/** How an upload is watched and stopped. */
export interface Progress {
  /** It is told the part that has been sent, from 0 to 1. */
  report(sent: number): void;
  signal: AbortSignal;
}

/** The gateway, as one user sees it in one namespace. An empty namespace is the gateway's default. */
export class Api {
  constructor(
    private readonly token: string,
    readonly namespace: string,
    private readonly onRefused: () => void,
  ) {}

  async open(path: string, { method, body, idempotencyKey, waitSeconds, signal }: Options = {}): Promise<Response> {
    const headers = this.headers();
    if (idempotencyKey) headers.set("Idempotency-Key", idempotencyKey);
    if (waitSeconds) headers.set("Prefer", `respond-async, wait=${waitSeconds}`);
    if (body) headers.set("Content-Type", "application/json");
    // The URL is relative, so that the console also works behind a proxy that adds a prefix.
    const response = await fetch(`v1/${path}`, { method, headers, signal, body: JSON.stringify(body), cache: "no-store" });
    if (response.ok) return response;
    throw await this.failure(response.status, response);
  }

  /** Posts a command to a session. It is answered soon, with 202 if the session has yet to act on it. */
  command(path: string, options: Pick<Options, "body" | "idempotencyKey" | "waitSeconds">): Promise<Response> {
    return this.open(path, { method: "POST", waitSeconds: commandWaitSeconds, signal: AbortSignal.timeout(commandTimeoutMs), ...options });
  }

  /** Posts a file, and returns the answer's text. */
  upload(path: string, file: File, progress: Progress): Promise<string> {
    return inLane("uploads", () => this.sendFile(path, file, progress), progress.signal);
  }

  /** fetch cannot say how much of a body it has sent. */
  private async sendFile(path: string, file: File, { report, signal }: Progress): Promise<string> {
    // A browser reports a file that has changed or gone as a failure of the network, which would be tried for ever.
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => Promise.reject(new ApiError(400, `${file.name} cannot be read. It may have been changed or moved: choose it again.`)));
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open("POST", `v1/${path}`);
    for (const [name, value] of this.headers()) request.setRequestHeader(name, value);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = ({ loaded, total }) => report(total ? loaded / total : 1);
    signal.addEventListener("abort", () => request.abort());
    await new Promise((resolve) => {
      request.onloadend = resolve;
      request.send(file);
    });
    if (request.status === 0) throw asApiError(undefined);
    if (request.status < 300) return request.responseText;
    throw await this.failure(request.status, new Response(request.responseText));
  }

  private headers(): Headers {
    const headers = new Headers({ Authorization: `Bearer ${this.token}` });
    if (this.namespace) headers.set("Parley-Namespace", this.namespace);
    return headers;
  }

  private async failure(status: number, body: Body): Promise<ApiError> {
    if (status === 401) this.onRefused();
    const failure: Partial<Failure> | null = await body.json().catch(() => null);
    return new ApiError(status, failure?.error?.message ?? `The gateway answered ${status}.`, failure?.error?.code);
  }

  async get<T>(path: string, signal: AbortSignal): Promise<T> {
    return (await this.open(path, { signal })).json();
  }

  async post<T>(path: string, body: object = {}, idempotencyKey?: string): Promise<T> {
    return (await this.open(path, { method: "POST", body, idempotencyKey })).json();
  }

  /** Yields an empty batch on connecting, and then server-sent events as they arrive. It returns only at the event "end". */
  async *events(path: string, signal: AbortSignal): AsyncGenerator<EventSourceMessage[]> {
    const reader = (await this.open(path, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
    const batch: EventSourceMessage[] = [];
    const parser = createParser({ onEvent: (message) => batch.push(message) });
    const hangUp = () => reader?.cancel().catch(() => {});
    try {
      yield [];
      for (;;) {
        const watchdog = setTimeout(hangUp, silenceMs);
        const chunk = await reader?.read().finally(() => clearTimeout(watchdog));
        if (chunk?.value === undefined) throw new ApiError(0, "The connection to the gateway was lost.");
        parser.feed(chunk.value);
        const last = ["end", "error"].includes(batch.at(-1)?.event ?? "") ? batch.pop() : undefined;
        yield batch.splice(0);
        if (last?.event === "end") return;
        if (last) throw streamFailure(last.data);
      }
    } finally {
      void hangUp();
    }
  }
}

/** An error inside a stream has no status. Connecting again, as one of 502 brings about, finds it out. */
function streamFailure(data: string): ApiError {
  const { error }: Failure = JSON.parse(data);
  return new ApiError(502, error.message, error.code);
}

export function sessionPath(id: string, ...rest: string[]): string {
  return ["sessions", id, ...rest].map(encodeURIComponent).join("/");
}

export function triggerPath(id: string, ...rest: string[]): string {
  return ["triggers", id, ...rest].map(encodeURIComponent).join("/");
}
