# Reads Agents and sessions, with their prompts, attachments, answers and logs, but not their workspaces. It reads
# memories too, since a log shows every write to one. proxy opens nothing by itself: each route below it has its own right.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-viewer
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [parley.dev], resources: [agents, agentsessions, agentmemories], verbs: [get, list, watch]}
- apiGroups: [live.parley.dev]
  resources: [agentsessions/log, agentsessions/transcript, agentsessions/turns, agentsessions/summary, agentsessions/attachments, agentsessions/proxy]
  verbs: [get]
---
# Holds conversations with the namespace's Agents, and cannot change them. It reads memories, as a session
# with any scope could, and writes them only through a session, which leaves its name on each entry.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-user
rules:
- {apiGroups: [parley.dev], resources: [agents], verbs: [get, list, watch, use]}
- {apiGroups: [parley.dev], resources: [agentmemories], verbs: [get, list, watch]}
- {apiGroups: [parley.dev], resources: [agentsessions], verbs: [get, list, watch, create, update, patch, delete]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [get, list, watch]}
- apiGroups: [live.parley.dev]
  resources: [agentsessions/log, agentsessions/transcript, agentsessions/turns, agentsessions/summary, agentsessions/attachments, agentsessions/files, agentsessions/export, agentsessions/proxy]
  verbs: [get]
- {apiGroups: [live.parley.dev], resources: [agentsessions/turns, agentsessions/import, agentsessions/attachments, agentsessions/upload, agentsessions/proxy], verbs: [create]}
---
# Decides approvals. A decision is a patch of the session, so this can send turns too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-approver
rules:
- {apiGroups: [parley.dev], resources: [agentsessions], verbs: [get, list, watch, patch, approve]}
- apiGroups: [live.parley.dev]
  resources: [agentsessions/log, agentsessions/transcript, agentsessions/turns, agentsessions/summary, agentsessions/attachments, agentsessions/proxy]
  verbs: [get]
---
# Does all of that, and writes Agents and memories.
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
- {apiGroups: [parley.dev], resources: [agents], verbs: [use]}
- {apiGroups: [parley.dev], resources: [agentsessions], verbs: [approve]}
- apiGroups: [parley.dev]
  resources: [agents, agentsessions, agentmemories]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [get, list, watch]}
- apiGroups: [live.parley.dev]
  resources: [agentsessions/log, agentsessions/transcript, agentsessions/turns, agentsessions/summary, agentsessions/attachments, agentsessions/files, agentsessions/export, agentsessions/proxy]
  verbs: [get]
- {apiGroups: [live.parley.dev], resources: [agentsessions/turns, agentsessions/import, agentsessions/attachments, agentsessions/upload, agentsessions/proxy], verbs: [create]}
---
# Reads the manager's metrics, which cover every namespace. It takes a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-metrics-reader
rules:
- {nonResourceURLs: [/metrics], verbs: [get]}
