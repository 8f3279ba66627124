import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { type Api, type ApiError, asApiError } from "../api/client";
import { follow } from "../api/follow";
import { Cell } from "./cell";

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

/** Calls load, and again whenever it or the version is another. */
export function useLoad<T>(load: (signal: AbortSignal) => Promise<T>, version?: string): Loaded<T> & { retry(): void } {
  const [state, setState] = useState<Loaded<T>>({});
  const [attempt, setAttempt] = useState(0);
  // biome-ignore lint/correctness/useExhaustiveDependencies: version and attempt are there to run it again
  useEffect(() => {
    const abort = new AbortController();
    load(abort.signal).then(
      (value) => abort.signal.aborted || setState({ value }),
      (error) => abort.signal.aborted || setState({ error: asApiError(error) }),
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

/** What last went wrong with a command. It is shown wherever the user is by then. */
export const complaint = new Cell("");

/** Returns a function that runs a command and reports its failure, and whether one is running. */
export function useCommand(): [run: (what: string, command: () => Promise<unknown>) => Promise<void>, busy: boolean] {
  const [busy, setBusy] = useState(false);
  async function run(what: string, command: () => Promise<unknown>) {
    setBusy(true);
    complaint.set("");
    await command().catch((error) => complaint.set(`Could not ${what}: ${asApiError(error).message}`));
    setBusy(false);
  }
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
