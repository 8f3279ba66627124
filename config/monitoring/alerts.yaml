# Prometheus alerting rules for Parley. docs/telemetry.md explains the metrics.
groups:
- name: parley
  rules:
  - alert: ParleyNoLeader
    expr: absent(parley_leader == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No Parley manager leads, or none is scraped.
      description: No new turn starts and no status changes. See the manager's pods and their logs.

  - alert: ParleySessionsStalled
    expr: sum by (namespace, agent, reason) (parley_sessions_stalled) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: 'Sessions in {{ $labels.namespace }} are stalled: {{ $labels.reason }}.'
      description: The message of each one's condition Stalled gives the cause and the fix.

  - alert: ParleyBreakerOpen
    expr: sum by (namespace, agent) (parley_breakers_open) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Sessions of {{ $labels.namespace }}/{{ $labels.agent }} refuse turns, because their provider hung.
      description: Switch their providers, or set a new spec.breakerReset once the provider answers.

  - alert: ParleyTurnsFailing
    expr: |
      (sum by (namespace, agent) (increase(parley_turns_total{stop_reason!~"Done|Cancelled"}[15m])) >= 5)
      / sum by (namespace, agent) (increase(parley_turns_total[15m])) > 0.25
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Over a quarter of the turns of {{ $labels.namespace }}/{{ $labels.agent }} fail.
      description: The namespace's Events with the reason TurnFailed say why.

  - alert: ParleyProviderFailing
    expr: |
      (sum by (namespace, agent, provider) (increase(parley_model_calls_total{outcome!~"OK|Interrupted|ContextOverflow"}[15m])) >= 5)
      / sum by (namespace, agent, provider) (increase(parley_model_calls_total[15m])) > 0.5
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Over half of the calls of {{ $labels.namespace }}/{{ $labels.agent }} to {{ $labels.provider }} fail.
      description: A session's status.providers has the last error.

  - alert: ParleyFallingBack
    expr: sum by (namespace, agent, provider) (increase(parley_fallbacks_total[30m])) >= 3
    for: 15m
    labels: {severity: info}
    annotations:
      summary: Sessions of {{ $labels.namespace }}/{{ $labels.agent }} keep falling back from {{ $labels.provider }}.
      description: Another model answers in its place. The Events with the reason ProviderFallback say why.

  - alert: ParleySlowFirstToken
    expr: histogram_quantile(0.5, sum by (namespace, agent, provider, le) (rate(parley_time_to_first_token_seconds_bucket[15m]))) > 30
    for: 15m
    labels: {severity: info}
    annotations:
      summary: Half of the calls of {{ $labels.namespace }}/{{ $labels.agent }} to {{ $labels.provider }} wait over 30 s for a first token.
      description: The provider may be overloaded. For a model that reasons in silence, raise this rule's limit.

  - alert: ParleyApprovalsWaiting
    expr: sum by (namespace, agent) (parley_approvals_waiting) > 0
    for: 1h
    labels: {severity: info}
    annotations:
      summary: For an hour, calls of {{ $labels.namespace }}/{{ $labels.agent }} have waited for approval.
      description: Decide them with kubectl parley approve or deny. A call is denied when its approvalTimeout ends.

  - alert: ParleyTokenSurge
    expr: |
      (sum by (namespace, agent) (increase(parley_tokens_total[1h])) > 10e6)
      unless sum by (namespace, agent) (rate(parley_tokens_total[1h]))
        < 5 * sum by (namespace, agent) (increase(parley_tokens_total[1d] offset 1h)) / 86400
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.agent }} used over ten million tokens in an hour, at five times its usual rate.'
      description: The column TOKENS of kubectl get agentsessions shows who. The Agent's limits.session bounds each session.

  - alert: ParleyBudgetNearlySpent
    expr: max by (namespace, budget) (parley_budget_used_ratio) >= 0.8
    labels: {severity: warning}
    annotations:
      summary: AgentBudget {{ $labels.namespace }}/{{ $labels.budget }} is {{ $value | humanizePercentage }} used.
      description: At 100% its turns end BudgetExceeded. Its status says who spent it, and when it resets.

  - alert: ParleyTriggerRunFailed
    expr: >-
      max by (namespace, trigger) (parley_trigger_last_run_failed) == 1 or
      sum by (namespace, trigger) (increase(parley_trigger_runs_total{outcome="Failed"}[1h])) > 0
    labels: {severity: warning}
    annotations:
      summary: A run of AgentTrigger {{ $labels.namespace }}/{{ $labels.trigger }} has failed.
      description: The trigger's status.runs has the reason, and names the session.

  - alert: ParleyTriggerNotReady
    expr: max by (namespace, trigger) (parley_trigger_ready) == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: AgentTrigger {{ $labels.namespace }}/{{ $labels.trigger }} cannot run.
      description: Its condition Ready says what to do.

  - alert: ParleyLedgerFailing
    expr: sum(increase(parley_ledger_failures_total[5m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The manager keeps failing to write AgentUsages.
      description: Budgets still hold, and the usage waits in the sessions. The manager's log has the cause.

  - alert: ParleyWarmPoolEmpty
    expr: sum by (namespace, agent) (parley_warm_pool_ready) == 0
    for: 15m
    labels: {severity: info}
    annotations:
      summary: The warm pool of {{ $labels.namespace }}/{{ $labels.agent }} has no pod ready.
      description: New sessions start cold. See the Agent's status.warmPool.message, or raise warmPool.size.

  - alert: ParleySpansLost
    expr: sum by (step) (increase(parley_trace_failures_total[10m])) > 0
    for: 15m
    labels: {severity: info}
    annotations:
      summary: Spans keep being lost at the step {{ $labels.step }}.
      description: Turns are not affected. The manager's log has the cause.

  # A session's saves may be an hour apart, so this goes by its condition and not by the count of failures.
  - alert: ParleyHibernationFailing
    expr: sum by (namespace, agent) (parley_sessions_keeping_claim{reason=~"BucketUnavailable|SaveFailed"}) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Sessions of {{ $labels.namespace }}/{{ $labels.agent }} cannot be saved to the bucket.
      description: They keep their volumes, and still work. The message of each one's condition Hibernated gives the cause.

  - alert: ParleySnapshotMovesFailing
    expr: sum by (namespace, operation, reason) (increase(parley_snapshot_failures_total[10m])) > 0
    for: 20m
    labels: {severity: warning}
    annotations:
      summary: 'Attempts to {{ $labels.operation }} snapshots of {{ $labels.namespace }} keep failing: {{ $labels.reason }}.'
      description: A session does not wake until its restore succeeds. See the sessions' conditions, and the manager's log.

  - alert: ParleySnapshotSweepsFailing
    expr: |
      sum(increase(parley_snapshot_sweeps_total{outcome="Failed"}[4h])) >= 2
      unless sum(increase(parley_snapshot_sweeps_total{outcome="OK"}[4h])) > 0
    labels: {severity: warning}
    annotations:
      summary: The hourly sweep of the bucket keeps failing.
      description: Snapshots of deleted sessions may stay past their time. The manager's log has the cause.
