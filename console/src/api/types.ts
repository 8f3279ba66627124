// The gateway's documents. hack/console.sh derives openapi.d.ts from its OpenAPI document.

import type { components } from "./openapi";

type Schemas = components["schemas"];

export type Me = Schemas["Caller"];
export type Agent = Schemas["Agent"];
export type Session = Schemas["Session"];
export type Event = Schemas["Event"];
export type TurnResult = Schemas["Turn"];
export type FileChange = Schemas["FileChange"];
export type Directory = Schemas["Directory"];
export type Attachment = Schemas["Attachment"];
export type AttachmentRef = Schemas["AttachmentRef"];
export type Rights = Schemas["Rights"];
export type Failure = Schemas["Error"];
export type Approval = NonNullable<Event["approval"]>;
export type Provider = NonNullable<Event["provider"]>;
export type LockedSession = Schemas["LockedSession"];
export type PendingApproval = Schemas["PendingApproval"];
export type UsageRecord = Schemas["UsageRecord"];
export type Budget = Schemas["Budget"];
export type Amount = Schemas["Amount"];
export type Trigger = Schemas["Trigger"];
export type TriggerRun = Schemas["TriggerRun"];
export type TriggerRights = Schemas["TriggerRights"];
export type LatestRuns = Schemas["LatestRuns"];
export type ListedSession = Session | LockedSession;

export const isLocked = (session: ListedSession): session is LockedSession => "locked" in session;
