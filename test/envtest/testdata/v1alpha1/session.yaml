apiVersion: parley.dev/v1alpha1
kind: AgentSession
metadata:
  name: hello
spec:
  agentRef: {name: assistant}
  turns:
  - name: greet
    prompt: Hello! Who are you?
  - name: look-around
    prompt: "run: echo hello > note.txt && ls"
