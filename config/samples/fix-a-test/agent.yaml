# An agent that fixes a failing test in a private repository. Set the repository and the model, and make
# the two Secrets: kubectl create secret generic NAME --from-file=key=FILE
apiVersion: parley.dev/v1alpha1
kind: Agent
metadata:
  name: test-fixer
spec:
  instructions: You fix failing tests. Change as little as you can, and run the test before you answer.
  providers:
  - name: openai
    api: Responses
    model: gpt-5
    apiKeySecretRef: {name: llm, key: key}
  workspace:
    git:
      url: https://git.example.com/team/app.git
      tokenSecretRef: {name: git, key: key}
  # It reads and edits by itself. A person sees each command before it runs.
  tools:
    alwaysAsk: [bash]
  approvalTimeout: 30m
  limits:
    turn: {toolCalls: 50, timeout: 20m}
