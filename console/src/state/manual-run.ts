import { useMemo, useRef, useState } from "preact/hooks";
import { asApiError, triggerPath } from "../api/client";
import { pause } from "../api/follow";
import type { TriggerRun } from "../api/types";
import { stored, useCell } from "./cell";
import { useApi } from "./load";
import { randomId } from "./uploads";

/** The answer may come between the two clicks of a double click, so a request counts as busy for at least this long. */
const doubleClickMs = 1000;

interface ManualRun {
  start(): Promise<void>;
  busy: boolean;
  /** The last request got no clear answer, and the next repeats it. */
  unsure: boolean;
  started?: TriggerRun;
  refusal?: string;
}

/** Starts a trigger's runs. A request keeps its idempotency key, through a reload too, until it has a clear answer. */
export function useManualRun(trigger: string): ManualRun {
  const api = useApi();
  const key = useMemo(() => stored(`run/${api.namespace}/${trigger}`, ""), [api, trigger]);
  const unanswered = useCell(key) !== "";
  const [state, setState] = useState<Pick<ManualRun, "busy" | "started" | "refusal">>({ busy: false });
  // State changes only with the next render, which a second click may precede.
  const sending = useRef(false);

  async function send(): Promise<Pick<ManualRun, "started" | "refusal">> {
    key.set(key.value || randomId());
    try {
      const started = await api.post<TriggerRun>(triggerPath(trigger, "runs"), {}, key.value);
      key.set("");
      return { started };
    } catch (error) {
      const failure = asApiError(error);
      if (failure.passing) return {};
      key.set("");
      return { refusal: failure.message };
    }
  }

  async function start() {
    if (sending.current) return;
    sending.current = true;
    setState({ busy: true });
    const [outcome] = await Promise.all([send(), pause(doubleClickMs)]);
    sending.current = false;
    setState({ busy: false, ...outcome });
  }

  return { ...state, start, unsure: unanswered && !state.busy };
}
