---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-manager
rules:
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  - pods
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - parley.dev
  resources:
  - agentbudgets
  - agents
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - parley.dev
  resources:
  - agentbudgets/status
  - agentsessions/finalizers
  verbs:
  - update
- apiGroups:
  - parley.dev
  resources:
  - agentmemories
  verbs:
  - create
  - get
  - list
  - update
  - watch
- apiGroups:
  - parley.dev
  resources:
  - agents/status
  - agentsessions/status
  verbs:
  - patch
- apiGroups:
  - parley.dev
  resources:
  - agentsessions
  verbs:
  - administer
  - delete
  - get
  - list
  - watch
- apiGroups:
  - parley.dev
  resources:
  - agentusages
  verbs:
  - create
  - delete
  - get
  - list
  - update
