# This Agent talks to the scripted model that `make demo` runs. For a real one, see docs/providers.md.
apiVersion: parley.dev/v1alpha1
kind: Agent
metadata:
  name: assistant
spec:
  instructions: You are a careful engineer. Keep your answers short.
  providers:
  - name: scripted
    baseURL: http://scripted-model.parley-demo.svc:8080/v1
    model: scripted
    apiKeySecretRef: {name: scripted-model, key: key}
  workspace: {}
---
apiVersion: v1
kind: Secret
metadata:
  name: scripted-model
stringData:
  key: the-scripted-model-takes-any-key
