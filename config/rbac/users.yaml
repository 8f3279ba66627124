# Reads Agents and sessions, prompts and answers included.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-viewer
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [parley.dev], resources: [agents, agentsessions], verbs: [get, list, watch]}
---
# Holds conversations with the namespace's Agents, and cannot change them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-user
rules:
- {apiGroups: [parley.dev], resources: [agents], verbs: [get, list, watch, use]}
- {apiGroups: [parley.dev], resources: [agentsessions], verbs: [get, list, watch, create, update, patch, delete]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [get, list, watch]}
---
# Also writes Agents. An Agent can send any Secret of its namespace to any URL, so this role goes only
# with the built-in roles that can read Secrets anyway.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-admin
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- {apiGroups: [parley.dev], resources: [agents], verbs: [use]}
- apiGroups: [parley.dev]
  resources: [agents, agentsessions]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [get, list, watch]}
