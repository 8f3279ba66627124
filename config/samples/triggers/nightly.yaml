# Runs the Agent of ../agent.yaml every night. See docs/guides/nightly-agent.md.
apiVersion: parley.dev/v1alpha1
kind: AgentTrigger
metadata:
  name: nightly
spec:
  schedule:
    cron: "0 3 * * *"
    timeZone: Europe/Berlin
  prompt: |
    Today is {{ scheduledDate }}. Audit the dependencies in the workspace.
    List those that have a known vulnerability, each with the version that fixes it.
  session:
    agentRef: {name: assistant}
  keepSessions: 14
