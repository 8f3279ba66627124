import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { type Api, type ApiError, asApiError } from "../api/client";
import { follow, pause } from "../api/follow";
import { type Complaint, complain, dismiss } from "./complaint";

export const ApiContext = createContext<Api | undefined>(undefined);

export function useApi(): Api {
  const api = useContext(ApiContext);
  if (!api) throw new Error("the API is used before signing in");
  return api;
}

/** A value that is on its way, has come, or has failed to. An error may stand beside an older value. */
export interface Loaded<T> {
  value?: T;
  error?: ApiError;
}

const retryMs = 2_000;

/** Calls load, and again whenever it or the version is another, or for as long as the gateway cannot be reached. */
export function useLoad<T>(load: (signal: AbortSignal) => Promise<T>, version?: string): Loaded<T> & { retry(): void } {
  const [state, setState] = useState<Loaded<T>>({});
  const [attempt, setAttempt] = useState(0);
  // biome-ignore lint/correctness/useExhaustiveDependencies: version and attempt are there to run it again
  useEffect(() => {
    const abort = new AbortController();
    async function failed(error: ApiError) {
      setState({ error });
      if (error.status !== 0) return;
      await pause(retryMs, abort.signal);
      if (!abort.signal.aborted) setAttempt((last) => last + 1);
    }
    load(abort.signal).then(
      (value) => (abort.signal.aborted ? undefined : setState({ value })),
      (error) => (abort.signal.aborted ? undefined : failed(asApiError(error))),
    );
    return () => abort.abort();
  }, [load, version, attempt]);
  return { ...state, retry: () => setAttempt((last) => last + 1) };
}

/** Reads a path again and again, for as long as there is one. The last value outlives a failure that may pass. */
export function usePolled<T>(api: Api, path: string | undefined): Loaded<T> {
  const [state, setState] = useState<Loaded<T>>({});
  useEffect(() => {
    if (path === undefined) return setState({});
    return follow({
      poll: async (signal) => setState({ value: await api.get<T>(path, signal) }),
      failed: (error) => setState(({ value }) => ({ value: error.passing ? value : undefined, error })),
    });
  }, [api, path]);
  return state;
}

/** Runs a command. If that fails it says so, and returns undefined. */
type Run = <T>(what: string, command: () => Promise<T>) => Promise<T | undefined>;

/** Returns a Run, and whether a command is running. A complaint goes when the control that it is about does. */
export function useCommand(): [run: Run, busy: boolean] {
  const [busy, setBusy] = useState(false);
  const own = useRef<Complaint | undefined>(undefined);
  useEffect(() => () => dismiss((shown) => shown === own.current), []);
  const run: Run = async (what, command) => {
    setBusy(true);
    dismiss();
    try {
      return await command();
    } catch (error) {
      const cause = asApiError(error);
      own.current = complain(`Could not ${what}: ${cause.message}`, cause);
      return undefined;
    } finally {
      setBusy(false);
    }
  };
  return [run, busy];
}

/** Returns a function that has show called soon, however often it is itself called until then. */
export function throttled(ms: number, show: () => void): () => void {
  let due = false;
  return () => {
    if (due) return;
    due = true;
    setTimeout(() => {
      due = false;
      show();
    }, ms);
  };
}
