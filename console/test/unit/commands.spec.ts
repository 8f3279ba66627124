import { expect, test } from "@playwright/test";
import { describePermissions } from "../../src/text/permissions";

test("a session's permissions are the stricter of its own and its agent's, for each class of tool", () => {
  const all = ["Full", "Ask", "Edit", "ReadOnly"] as const;
  expect([undefined, ...all].map((own) => [...all, undefined].map((agents) => describePermissions(own, agents)).join(" | "))).toEqual([
    "Full | Ask first | Edit, no shell | Read only | The agent's",
    "Full | Ask first | Edit, no shell | Read only | The agent's",
    "Ask first | Ask first | Ask first, no shell | Read only | Ask first, within the agent's",
    "Edit, no shell | Ask first, no shell | Edit, no shell | Read only | Edit, no shell, within the agent's",
    "Read only | Read only | Read only | Read only | Read only",
  ]);
});
