apiVersion: v1
kind: Namespace
metadata:
  name: parley-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
