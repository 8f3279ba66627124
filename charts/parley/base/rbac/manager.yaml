apiVersion: v1
kind: ServiceAccount
metadata:
  name: parley-manager
  namespace: parley-system
---
# To limit the manager to some namespaces, replace this with a RoleBinding in each.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: parley-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: parley-manager}
subjects:
- {kind: ServiceAccount, name: parley-manager, namespace: parley-system}
---
# What has no namespace: reviewing tokens and readers' rights, explaining a claim that stays
# unbound, keeping the live API's CA, and telling this installation's snapshots from another's.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parley-manager-cluster
rules:
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], resourceNames: [v1alpha1.live.parley.dev], verbs: [get, list, watch, patch]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [agentsessions.parley.dev], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: parley-manager-cluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: parley-manager-cluster}
subjects:
- {kind: ServiceAccount, name: parley-manager, namespace: parley-system}
---
# Its own namespace: the link's CA, and the lease. RBAC cannot limit create by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: parley-manager
  namespace: parley-system
rules:
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: [parley-link-ca], verbs: [get, list, watch, update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [parley-manager], verbs: [get, update]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: parley-manager
  namespace: parley-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: parley-manager}
subjects:
- {kind: ServiceAccount, name: parley-manager, namespace: parley-system}
---
# How the API server vouches for the live API's callers.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: parley-manager
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
- {kind: ServiceAccount, name: parley-manager, namespace: parley-system}
