# Applies a team's Agents and sessions, and is ready when the Agents are and every turn has completed.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: team-a-agents
  namespace: flux-system
spec:
  interval: 1m
  url: https://git.example.com/team-a/agents.git
  ref: {branch: main}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: team-a-agents
  namespace: flux-system
spec:
  interval: 10m
  # The first tries fail, until the chart has brought the CRDs.
  retryInterval: 1m
  sourceRef: {kind: GitRepository, name: team-a-agents}
  path: ./
  targetNamespace: team-a
  # A session that leaves git is deleted, with its history and files.
  prune: true
  wait: true
  timeout: 30m
  # Without these Flux goes by Ready, which is true while a turn runs and after one has failed.
  healthCheckExprs:
  - apiVersion: parley.dev/v1alpha1
    kind: AgentSession
    failed: >-
      status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True' || c.type == 'Succeeded' && c.status == 'False')
    current: >-
      status.phase == 'Suspended' || ['Ready', 'Succeeded'].all(wanted, status.conditions.exists(c, c.type == wanted && c.status == 'True'))
  # Without this Flux waits out the timeout for an Agent that is not ready, and passes one that has no status yet.
  - apiVersion: parley.dev/v1alpha1
    kind: Agent
    failed: status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
    current: status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  - apiVersion: parley.dev/v1alpha1
    kind: AgentBudget
    failed: status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
    current: status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
