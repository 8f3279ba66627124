import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Me } from "../api/types";

export const MeContext = createContext<Me>({ user: "", namespace: "" });

/** The user who has signed in. */
export const useMe = (): Me => useContext(MeContext);
