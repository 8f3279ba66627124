import { useEffect } from "preact/hooks";
import type { Api } from "../api/client";
import { Outbox } from "./outbox";
import { isWiped } from "./storage";

/** Sends the prompts that a reload has left, whichever page is open, and asks before the tab closes with one unsent. */
export function useHeldPrompts(connect: (namespace: string) => Api) {
  useEffect(() => Outbox.resume(connect), [connect]);
  useEffect(() => {
    // Signing out discards the prompts on purpose.
    const ask = (event: Event) => {
      if (!isWiped() && Outbox.holding) event.preventDefault();
    };
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, []);
}
