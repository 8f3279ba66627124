# Reads Agents, triggers, budgets, the ledger and sessions, with their prompts, attachments, answers and logs, but not their workspaces.
# Of a private session it reads only the resource, unless the session is shared with the reader. That goes for each role
# but parley-admin. proxy opens nothing by itself: each route below it has its own right.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-viewer
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [parley.dev], resources: [agents, agentsessions, agentbudgets, agentusages, agenttriggers, agenttriggerruns], verbs: [get, list, watch]}
- apiGroups: [live.parley.dev]
  resources: [agentsessions/log, agentsessions/transcript, agentsessions/turns, agentsessions/summary, agentsessions/approvals, agentsessions/stall, agentsessions/attachments, agentsessions/proxy]
  verbs: [get]
---
# Holds conversations with the namespace's Agents, and cannot change them. Through the live API, it lists and deletes
# the entries of the memories that the person may use.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-user
rules:
- {apiGroups: [parley.dev], resources: [agents], verbs: [get, list, watch, use]}
- {apiGroups: [parley.dev], resources: [agentbudgets, agentusages, agenttriggers, agenttriggerruns], verbs: [get, list, watch]}
- {apiGroups: [parley.dev], resources: [agentsessions], verbs: [get, list, watch, create, update, patch, delete]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [get, list, watch]}
- apiGroups: [live.parley.dev]
  resources: [agentsessions/log, agentsessions/transcript, agentsessions/turns, agentsessions/summary, agentsessions/approvals, agentsessions/stall, agentsessions/attachments, agentsessions/files, agentsessions/export, agentsessions/proxy]
  verbs: [get]
- {apiGroups: [live.parley.dev], resources: [agentsessions/turns, agentsessions/import, agentsessions/attachments, agentsessions/upload, agentsessions/proxy], verbs: [create]}
- {apiGroups: [live.parley.dev], resources: [memories], verbs: [list]}
- {apiGroups: [live.parley.dev], resources: [memories/entries], verbs: [delete]}
---
# Decides approvals. A decision may be a patch of the session, so this can send turns to a session that has no owner.
# Of another person's private session it reads the call that waits, and changes only the decisions.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-approver
rules:
- {apiGroups: [parley.dev], resources: [agentsessions], verbs: [get, list, watch, patch, approve]}
- {apiGroups: [parley.dev], resources: [agentbudgets, agentusages, agenttriggers, agenttriggerruns], verbs: [get, list, watch]}
- {apiGroups: [live.parley.dev], resources: [agentsessions/approvals], verbs: [create]}
- apiGroups: [live.parley.dev]
  resources: [agentsessions/log, agentsessions/transcript, agentsessions/turns, agentsessions/summary, agentsessions/approvals, agentsessions/stall, agentsessions/attachments, agentsessions/proxy]
  verbs: [get]
---
# Does all of that, in every private session and with every memory scope, and writes Agents, memories, budgets and triggers.
# An Agent can send any Secret of its namespace to any URL, so this role goes only with the built-in
# roles that can read Secrets anyway.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-admin
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- {apiGroups: [parley.dev], resources: [agents, memoryscopes], verbs: [use]}
- {apiGroups: [parley.dev], resources: [agentsessions], verbs: [approve, administer]}
- {apiGroups: [parley.dev], resources: [agentusages], verbs: [get, list, watch]}
- {apiGroups: [parley.dev], resources: [agenttriggers], verbs: [run]}
- {apiGroups: [parley.dev], resources: [agenttriggerruns], verbs: [get, list, watch, create]}
- apiGroups: [parley.dev]
  resources: [agents, agentsessions, agentmemories, agentbudgets, agenttriggers]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [get, list, watch]}
- apiGroups: [live.parley.dev]
  resources: [agentsessions/log, agentsessions/transcript, agentsessions/turns, agentsessions/summary, agentsessions/approvals, agentsessions/stall, agentsessions/attachments, agentsessions/files, agentsessions/export, agentsessions/proxy]
  verbs: [get]
- {apiGroups: [live.parley.dev], resources: [agentsessions/turns, agentsessions/approvals, agentsessions/import, agentsessions/attachments, agentsessions/upload, agentsessions/proxy], verbs: [create]}
- {apiGroups: [live.parley.dev], resources: [memories], verbs: [list]}
- {apiGroups: [live.parley.dev], resources: [memories/entries], verbs: [delete]}
---
# Reads the manager's metrics, which cover every namespace. It takes a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-metrics-reader
rules:
- {nonResourceURLs: [/metrics], verbs: [get]}
