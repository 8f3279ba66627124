# For promtool test rules. In each test one agent, or one stretch of time, fires and the others stay silent.
rule_files: [../../../config/monitoring/alerts.yaml]
tests:
- name: a change of leader is no alert, but a long time with none is
  interval: 1m
  input_series:
  - {series: 'parley_leader{pod="a"}', values: 1x9 stale}
  - {series: 'parley_leader{pod="b"}', values: 0x11 1x9 0x20}
  alert_rule_test:
  - {alertname: ParleyNoLeader, eval_time: 11m}
  - {alertname: ParleyNoLeader, eval_time: 20m}
  - alertname: ParleyNoLeader
    eval_time: 30m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No Parley manager leads, or none is scraped.
        description: No new turn starts and no status changes. See the manager's pods and their logs.

- name: a stall must last
  interval: 1m
  input_series:
  - {series: 'parley_sessions_stalled{namespace="team",agent="stuck",reason="KeyMissing"}', values: 2x30}
  - {series: 'parley_sessions_stalled{namespace="team",agent="mended",reason="KeyMissing"}', values: 1x10 stale}
  alert_rule_test:
  - {alertname: ParleySessionsStalled, eval_time: 10m}
  - alertname: ParleySessionsStalled
    eval_time: 20m
    exp_alerts:
    - exp_labels: {namespace: team, agent: stuck, reason: KeyMissing, severity: warning}
      exp_annotations:
        summary: 'Sessions in team are stalled: KeyMissing.'
        description: The message of each one's condition Stalled gives the cause and the fix.

- name: a breaker must stay open
  interval: 1m
  input_series:
  - {series: 'parley_breakers_open{namespace="team",agent="hung"}', values: 1x20}
  - {series: 'parley_breakers_open{namespace="team",agent="reset"}', values: 1x3 0x17}
  alert_rule_test:
  - {alertname: ParleyBreakerOpen, eval_time: 3m}
  - alertname: ParleyBreakerOpen
    eval_time: 10m
    exp_alerts:
    - exp_labels: {namespace: team, agent: hung, severity: warning}
      exp_annotations:
        summary: Sessions of team/hung refuse turns, because their provider hung.
        description: Switch their providers, or set a new spec.breakerReset once the provider answers.

- name: failures must be many, and a large share; a cancel is none
  interval: 1m
  input_series:
  - {series: 'parley_turns_total{namespace="team",agent="failing",stop_reason="Done"}', values: 0+1x30}
  - {series: 'parley_turns_total{namespace="team",agent="failing",stop_reason="ProviderError"}', values: 0+1x30}
  - {series: 'parley_turns_total{namespace="team",agent="busy",stop_reason="Done"}', values: 0+9x30}
  - {series: 'parley_turns_total{namespace="team",agent="busy",stop_reason="Timeout"}', values: 0+1x30}
  - {series: 'parley_turns_total{namespace="team",agent="rare",stop_reason="Timeout"}', values: 0x9 1x20}
  - {series: 'parley_turns_total{namespace="team",agent="stopped",stop_reason="Cancelled"}', values: 0+5x30}
  alert_rule_test:
  - {alertname: ParleyTurnsFailing, eval_time: 4m}
  - alertname: ParleyTurnsFailing
    eval_time: 20m
    exp_alerts:
    - exp_labels: {namespace: team, agent: failing, severity: warning}
      exp_annotations:
        summary: Over a quarter of the turns of team/failing fail.
        description: The namespace's Events with the reason TurnFailed say why.

- name: only the provider's own failures count
  interval: 1m
  input_series:
  - {series: 'parley_model_calls_total{namespace="team",agent="a",provider="down",outcome="Server"}', values: 0+2x30}
  - {series: 'parley_model_calls_total{namespace="team",agent="a",provider="down",outcome="OK"}', values: 0+1x30}
  - {series: 'parley_model_calls_total{namespace="team",agent="a",provider="flaky",outcome="Server"}', values: 0+1x30}
  - {series: 'parley_model_calls_total{namespace="team",agent="a",provider="flaky",outcome="OK"}', values: 0+3x30}
  - {series: 'parley_model_calls_total{namespace="team",agent="a",provider="small",outcome="ContextOverflow"}', values: 0+2x30}
  - {series: 'parley_model_calls_total{namespace="team",agent="a",provider="small",outcome="Interrupted"}', values: 0+2x30}
  alert_rule_test:
  - {alertname: ParleyProviderFailing, eval_time: 2m}
  - alertname: ParleyProviderFailing
    eval_time: 20m
    exp_alerts:
    - exp_labels: {namespace: team, agent: a, provider: down, severity: warning}
      exp_annotations:
        summary: Over half of the calls of team/a to down fail.
        description: A session's status.providers has the last error.

- name: one fallback is no alert
  interval: 1m
  input_series:
  - {series: 'parley_fallbacks_total{namespace="team",agent="a",provider="often"}', values: 0+1x40}
  - {series: 'parley_fallbacks_total{namespace="team",agent="a",provider="once"}', values: 0x4 1x35}
  alert_rule_test:
  - {alertname: ParleyFallingBack, eval_time: 10m}
  - alertname: ParleyFallingBack
    eval_time: 30m
    exp_alerts:
    - exp_labels: {namespace: team, agent: a, provider: often, severity: info}
      exp_annotations:
        summary: Sessions of team/a keep falling back from often.
        description: Another model answers in its place. The Events with the reason ProviderFallback say why.

- name: a few slow calls are no alert
  interval: 1m
  input_series:
  - {series: 'parley_time_to_first_token_seconds_bucket{namespace="team",agent="a",provider="slow",le="30"}', values: 0+1x40}
  - {series: 'parley_time_to_first_token_seconds_bucket{namespace="team",agent="a",provider="slow",le="60"}', values: 0+10x40}
  - {series: 'parley_time_to_first_token_seconds_bucket{namespace="team",agent="a",provider="slow",le="+Inf"}', values: 0+10x40}
  - {series: 'parley_time_to_first_token_seconds_bucket{namespace="team",agent="a",provider="fast",le="30"}', values: 0+9x40}
  - {series: 'parley_time_to_first_token_seconds_bucket{namespace="team",agent="a",provider="fast",le="60"}', values: 0+10x40}
  - {series: 'parley_time_to_first_token_seconds_bucket{namespace="team",agent="a",provider="fast",le="+Inf"}', values: 0+10x40}
  alert_rule_test:
  - {alertname: ParleySlowFirstToken, eval_time: 10m}
  - alertname: ParleySlowFirstToken
    eval_time: 30m
    exp_alerts:
    - exp_labels: {namespace: team, agent: a, provider: slow, severity: info}
      exp_annotations:
        summary: Half of the calls of team/a to slow wait over 30 s for a first token.
        description: The provider may be overloaded. For a model that reasons in silence, raise this rule's limit.

- name: an approval has an hour
  interval: 1m
  input_series:
  - {series: 'parley_approvals_waiting{namespace="team",agent="forgotten"}', values: 1x90}
  - {series: 'parley_approvals_waiting{namespace="team",agent="attended"}', values: 1x40 0x5 1x45}
  alert_rule_test:
  - {alertname: ParleyApprovalsWaiting, eval_time: 50m}
  - alertname: ParleyApprovalsWaiting
    eval_time: 70m
    exp_alerts:
    - exp_labels: {namespace: team, agent: forgotten, severity: info}
      exp_annotations:
        summary: For an hour, calls of team/forgotten have waited for approval.
        description: Decide them with kubectl parley approve or deny. A call is denied when its approvalTimeout ends.

- name: a surge must be large, and unusual for its agent
  interval: 5m
  input_series:
  - {series: 'parley_tokens_total{namespace="team",agent="surging",type="input"}', values: 0+100000x300 30000000+2000000x30}
  - {series: 'parley_tokens_total{namespace="team",agent="new",type="input"}', values: _x312 0+2000000x18}
  - {series: 'parley_tokens_total{namespace="team",agent="steady",type="input"}', values: 0+2000000x330}
  - {series: 'parley_tokens_total{namespace="team",agent="small",type="input"}', values: 0x300 0+1000x30}
  alert_rule_test:
  - {alertname: ParleyTokenSurge, eval_time: 25h}
  - alertname: ParleyTokenSurge
    eval_time: 26h55m
    exp_alerts:
    - exp_labels: {namespace: team, agent: new, severity: warning}
      exp_annotations:
        summary: team/new used over ten million tokens in an hour, at five times its usual rate.
        description: The column TOKENS of kubectl get agentsessions shows who. The Agent's limits.session bounds each session.
    - exp_labels: {namespace: team, agent: surging, severity: warning}
      exp_annotations:
        summary: team/surging used over ten million tokens in an hour, at five times its usual rate.
        description: The column TOKENS of kubectl get agentsessions shows who. The Agent's limits.session bounds each session.

- name: a pool that fills again is no alert
  interval: 1m
  input_series:
  - {series: 'parley_warm_pool_ready{namespace="team",agent="empty"}', values: 0x30}
  - {series: 'parley_warm_pool_ready{namespace="team",agent="refilled"}', values: 0x5 2x25}
  alert_rule_test:
  - {alertname: ParleyWarmPoolEmpty, eval_time: 10m}
  - alertname: ParleyWarmPoolEmpty
    eval_time: 20m
    exp_alerts:
    - exp_labels: {namespace: team, agent: empty, severity: info}
      exp_annotations:
        summary: The warm pool of team/empty has no pod ready.
        description: New sessions start cold. See the Agent's status.warmPool.message, or raise warmPool.size.

- name: one loss is no alert
  interval: 1m
  input_series:
  - {series: 'parley_trace_failures_total{step="export"}', values: 0+1x30}
  - {series: 'parley_trace_failures_total{step="read"}', values: 0x4 1x25}
  alert_rule_test:
  - {alertname: ParleySpansLost, eval_time: 10m}
  - alertname: ParleySpansLost
    eval_time: 25m
    exp_alerts:
    - exp_labels: {step: export, severity: info}
      exp_annotations:
        summary: Spans keep being lost at the step export.
        description: Turns are not affected. The manager's log has the cause.

- name: a budget is an alert from 80% until it resets
  interval: 1m
  input_series:
  - {series: 'parley_budget_used_ratio{namespace="team",budget="monthly"}', values: 0.79x9 0.8x9 0x9}
  alert_rule_test:
  - {alertname: ParleyBudgetNearlySpent, eval_time: 5m}
  - {alertname: ParleyBudgetNearlySpent, eval_time: 25m}
  - alertname: ParleyBudgetNearlySpent
    eval_time: 15m
    exp_alerts:
    - exp_labels: {namespace: team, budget: monthly, severity: warning}
      exp_annotations:
        summary: AgentBudget team/monthly is 80% used.
        description: At 100% its turns end BudgetExceeded. Its status says who spent it, and when it resets.

- name: one failed run of a trigger is an alert for an hour
  interval: 1m
  input_series:
  - {series: 'parley_trigger_runs_total{namespace="team",trigger="nightly",outcome="Failed"}', values: 0x9 1x90}
  - {series: 'parley_trigger_runs_total{namespace="team",trigger="nightly",outcome="Succeeded"}', values: 0+1x100}
  alert_rule_test:
  - {alertname: ParleyTriggerRunFailed, eval_time: 5m}
  - {alertname: ParleyTriggerRunFailed, eval_time: 80m}
  - alertname: ParleyTriggerRunFailed
    eval_time: 15m
    exp_alerts:
    - exp_labels: {namespace: team, trigger: nightly, severity: warning}
      exp_annotations:
        summary: A run of AgentTrigger team/nightly has failed.
        description: The trigger's status.runs has the reason, and names the session.

- name: a failed last run is an alert until a run succeeds
  interval: 1h
  input_series:
  - {series: 'parley_trigger_last_run_failed{namespace="team",trigger="nightly"}', values: 1x23 0}
  alert_rule_test:
  - {alertname: ParleyTriggerRunFailed, eval_time: 24h}
  - alertname: ParleyTriggerRunFailed
    eval_time: 9h
    exp_alerts:
    - exp_labels: {namespace: team, trigger: nightly, severity: warning}
      exp_annotations:
        summary: A run of AgentTrigger team/nightly has failed.
        description: The trigger's status.runs has the reason, and names the session.

- name: a new trigger has time to get its Secret
  interval: 1m
  input_series:
  - {series: 'parley_trigger_ready{namespace="team",trigger="hook"}', values: 0x20 1x10}
  alert_rule_test:
  - {alertname: ParleyTriggerNotReady, eval_time: 10m}
  - {alertname: ParleyTriggerNotReady, eval_time: 25m}
  - alertname: ParleyTriggerNotReady
    eval_time: 18m
    exp_alerts:
    - exp_labels: {namespace: team, trigger: hook, severity: warning}
      exp_annotations:
        summary: AgentTrigger team/hook cannot run.
        description: Its condition Ready says what to do.

- name: one failed write of the ledger is no alert
  interval: 1m
  input_series:
  - {series: parley_ledger_failures_total, values: 0x4 1x25 2+6x30}
  alert_rule_test:
  - {alertname: ParleyLedgerFailing, eval_time: 25m}
  - alertname: ParleyLedgerFailing
    eval_time: 55m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: The manager keeps failing to write AgentUsages.
        description: Budgets still hold, and the usage waits in the sessions. The manager's log has the cause.

- name: a claim must be kept for a failure, whichever it is, and for long
  interval: 1m
  input_series:
  - {series: 'parley_sessions_keeping_claim{namespace="team",agent="failing",reason="SaveFailed"}', values: 1x19 0x20}
  - {series: 'parley_sessions_keeping_claim{namespace="team",agent="failing",reason="BucketUnavailable"}', values: 0x19 1x20}
  - {series: 'parley_sessions_keeping_claim{namespace="team",agent="mended",reason="BucketUnavailable"}', values: 9x19 0x20}
  - {series: 'parley_sessions_keeping_claim{namespace="team",agent="waiting",reason="UnfinishedTurn"}', values: 1x40}
  - {series: 'parley_sessions_keeping_claim{namespace="team",agent="busy",reason="Saving"}', values: 4x40}
  alert_rule_test:
  - {alertname: ParleyHibernationFailing, eval_time: 25m}
  - alertname: ParleyHibernationFailing
    eval_time: 35m
    exp_alerts:
    - exp_labels: {namespace: team, agent: failing, severity: warning}
      exp_annotations:
        summary: Sessions of team/failing cannot be saved to the bucket.
        description: They keep their volumes, and still work. The message of each one's condition Hibernated gives the cause.

- name: a short outage of the bucket is no alert
  interval: 1m
  input_series:
  - {series: 'parley_snapshot_failures_total{namespace="team",operation="restore",reason="SnapshotLost"}', values: 0+2x30 60x20}
  - {series: 'parley_snapshot_failures_total{namespace="team",operation="save",reason="BucketUnavailable"}', values: 0+9x5 45x45}
  alert_rule_test:
  - {alertname: ParleySnapshotMovesFailing, eval_time: 12m}
  - {alertname: ParleySnapshotMovesFailing, eval_time: 45m}
  - alertname: ParleySnapshotMovesFailing
    eval_time: 25m
    exp_alerts:
    - exp_labels: {namespace: team, operation: restore, reason: SnapshotLost, severity: warning}
      exp_annotations:
        summary: 'Attempts to restore snapshots of team keep failing: SnapshotLost.'
        description: A session does not wake until its restore succeeds. See the sessions' conditions, and the manager's log.

- name: sweeps are an alert from the second failure until one succeeds, in any replica
  interval: 5m
  input_series:
  - {series: 'parley_snapshot_sweeps_total{pod="a",outcome="Failed"}', values: 0x1 1x11 2x11 3x30}
  - {series: 'parley_snapshot_sweeps_total{pod="a",outcome="OK"}', values: 0x56}
  - {series: 'parley_snapshot_sweeps_total{pod="b",outcome="OK"}', values: 0x37 1x18}
  alert_rule_test:
  - {alertname: ParleySnapshotSweepsFailing, eval_time: 1h}
  - {alertname: ParleySnapshotSweepsFailing, eval_time: 3h15m}
  - alertname: ParleySnapshotSweepsFailing
    eval_time: 1h30m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: The hourly sweep of the bucket keeps failing.
        description: Snapshots of deleted sessions may stay past their time. The manager's log has the cause.
