# Has the Agent of ../../agent.yaml look into alerts. See docs/triggers.md#alertmanager.
apiVersion: parley.dev/v1alpha1
kind: AgentTrigger
metadata:
  name: alerts
spec:
  webhook:
    tokenSecretRef: {name: alertmanager-token, key: token}
    filter: body.status == 'firing'
    # A group of alerts is one conversation.
    subject: body.groupKey
    # Alertmanager repeats a notification, and gives it no id. This one changes only with the set of alerts that fire.
    id: >-
      body.groupKey + body.alerts.filter(alert, alert.status == 'firing')
      .map(alert, ' ' + alert.fingerprint + '@' + string(int(timestamp(alert.startsAt)))).sort().join()
  prompt: |
    These alerts are firing. Find the likely cause, and propose a fix. Change nothing.

    {{ body.alerts.filter(alert, alert.status == 'firing')
       .map(alert, {'labels': alert.labels, 'annotations': alert.annotations, 'since': alert.startsAt}) }}
  session:
    agentRef: {name: assistant}
    # Whoever can set a label or an annotation writes a part of the prompt.
    permissions: ReadOnly
    ttlAfterIdle: 168h
