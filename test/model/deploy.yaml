apiVersion: v1
kind: Namespace
metadata:
  name: parley-demo
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scripted-model
  namespace: parley-demo
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: scripted-model}
  template:
    metadata:
      labels: {app.kubernetes.io/name: scripted-model}
    spec:
      automountServiceAccountToken: false
      containers:
      - name: model
        image: localhost/parley-scripted-model:dev
        ports:
        - containerPort: 8080
        # With no request, it would get almost no CPU beside busy sessions.
        resources:
          requests: {cpu: 100m}
---
apiVersion: v1
kind: Service
metadata:
  name: scripted-model
  namespace: parley-demo
spec:
  selector: {app.kubernetes.io/name: scripted-model}
  # A node is marked not ready for a moment after the tests take the API server away.
  publishNotReadyAddresses: true
  ports:
  - port: 8080
