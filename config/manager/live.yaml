apiVersion: v1
kind: Service
metadata:
  name: parley-live
  namespace: parley-system
spec:
  selector:
    app.kubernetes.io/name: parley-manager
  ports:
  - name: live
    port: 443
    targetPort: live
---
# The manager fills in caBundle.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.live.parley.dev
spec:
  group: live.parley.dev
  version: v1alpha1
  groupPriorityMinimum: 100
  versionPriority: 10
  service: {namespace: parley-system, name: parley-live, port: 443}
---
# While an APIService is down, no namespace of the cluster can finish being deleted.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: parley-manager
  namespace: parley-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: parley-manager
