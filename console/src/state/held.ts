import { useEffect } from "preact/hooks";
import type { Api } from "../api/client";
import { isLocked, type ListedSession, type Session } from "../api/types";
import { Outbox } from "./outbox";
import { token } from "./token";

/** Sends the prompts that a reload has left, whichever page is open, and asks before the tab closes with one unsent. */
export function useHeldPrompts(api: Api, sessions: ListedSession[] | undefined) {
  const listed = sessions !== undefined;
  // biome-ignore lint/correctness/useExhaustiveDependencies: the first list has every session that was written to before the reload
  useEffect(() => Outbox.resume(api, sessions?.filter((session): session is Session => !isLocked(session)) ?? []), [api, listed]);
  useEffect(() => {
    // Signing out discards the prompts on purpose.
    const ask = (event: Event) => {
      if (token.value && Outbox.holding) event.preventDefault();
    };
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, []);
}
