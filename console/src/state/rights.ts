import { useCallback } from "preact/hooks";
import { sessionPath } from "../api/client";
import type { Rights } from "../api/types";
import { useApi, useLoad } from "./load";

/** What the user may do to a session. It is undefined until that is known. */
export function useRights(id: string): Rights | undefined {
  const api = useApi();
  return useLoad(useCallback((signal) => api.get<Rights>(sessionPath(id, "rights"), signal), [api, id])).value;
}
