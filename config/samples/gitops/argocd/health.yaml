# A patch, since applying it would replace Argo CD's other settings:
#   kubectl -n argocd patch configmap argocd-cm --patch-file health.yaml
data:
  resource.customizations.health.parley.dev_AgentSession: |
    local status = obj.status
    if status == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The manager has yet to see this spec."}
    end

    local conditions = {}
    for _, condition in ipairs(status.conditions) do
      conditions[condition.type] = condition
    end
    local stalled, ready, succeeded = conditions.Stalled, conditions.Ready, conditions.Succeeded

    if stalled.status == "True" then
      return {status = "Degraded", message = stalled.message}
    elseif succeeded.status == "False" then
      return {status = "Degraded", message = succeeded.message}
    elseif status.phase == "Suspended" then
      return {status = "Suspended", message = ready.message}
    elseif status.phase == "AwaitingApproval" then
      local call = status.pendingApprovals[1]
      return {status = "Suspended", message = "The " .. call.tool .. " call " .. call.id .. " waits for approval."}
    elseif status.phase == "AwaitingCaller" then
      return {status = "Suspended", message = "A turn waits for the results of its caller's tools."}
    elseif ready.status ~= "True" then
      return {status = "Progressing", message = ready.message}
    elseif succeeded.status ~= "True" then
      return {status = "Progressing", message = succeeded.message}
    end
    return {status = "Healthy", message = succeeded.message}
  resource.customizations.health.parley.dev_Agent: &ready |
    local status = obj.status
    if status ~= nil and status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(status.conditions or {}) do
        if condition.type == "Ready" then
          local health = {True = "Healthy", False = "Degraded", Unknown = "Progressing"}
          return {status = health[condition.status], message = condition.message}
        end
      end
    end
    return {status = "Progressing", message = "The manager has yet to see this spec."}
  resource.customizations.health.parley.dev_AgentBudget: *ready
