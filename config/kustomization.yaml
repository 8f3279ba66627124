apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- crd/parley.dev_agentbudgets.yaml
- crd/parley.dev_agentmemories.yaml
- crd/parley.dev_agents.yaml
- crd/parley.dev_agentsessions.yaml
- crd/parley.dev_agenttriggerruns.yaml
- crd/parley.dev_agenttriggers.yaml
- crd/parley.dev_agentusages.yaml
- manager/namespace.yaml
- manager/deployment.yaml
- manager/live.yaml
- triggers/triggers.yaml
- rbac/role.yaml
- rbac/manager.yaml
- rbac/triggers.yaml
- rbac/users.yaml
- admission/policy.yaml
- admission/schemas.yaml
- admission/triggers.yaml
labels:
- pairs:
    app.kubernetes.io/part-of: parley
