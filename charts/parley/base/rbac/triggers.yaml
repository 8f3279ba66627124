apiVersion: v1
kind: ServiceAccount
metadata:
  name: parley-triggers
  namespace: parley-system
---
# The trigger program reads no Secret by this role: a namespace grants it each one by name. It may neither use an Agent nor
# administer a session, and both the policy parley-trigger-program and the live API keep it to the sessions of triggers.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-triggers
rules:
- {apiGroups: [parley.dev], resources: [agenttriggers], verbs: [get, list, watch, act]}
- {apiGroups: [parley.dev], resources: [agenttriggers/status], verbs: [update, patch]}
- {apiGroups: [parley.dev], resources: [agenttriggerruns, agentsessions], verbs: [get, list, watch, create, update, patch, delete]}
- {apiGroups: [parley.dev], resources: [agents], verbs: [get, list, watch]}
- {apiGroups: [live.parley.dev], resources: [agentsessions/turns], verbs: [get, create]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
---
# To limit the program to some namespaces, replace this with a RoleBinding in each.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: parley-triggers
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: parley-triggers}
subjects:
- {kind: ServiceAccount, name: parley-triggers, namespace: parley-system}
---
# What has no namespace: checking who reads its metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-triggers-cluster
rules:
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: parley-triggers-cluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: parley-triggers-cluster}
subjects:
- {kind: ServiceAccount, name: parley-triggers, namespace: parley-system}
---
# Its own namespace: the key that encrypts waiting work, and the lease. RBAC cannot limit create by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: parley-triggers
  namespace: parley-system
rules:
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: [parley-triggers], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [parley-triggers], verbs: [get, update]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: parley-triggers
  namespace: parley-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: parley-triggers}
subjects:
- {kind: ServiceAccount, name: parley-triggers, namespace: parley-system}
