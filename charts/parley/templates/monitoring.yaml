{{- $metrics := .Values.metrics }}
{{- if and (not $metrics.enabled) (or $metrics.podMonitor.enabled $metrics.prometheusRule.enabled $metrics.dashboard.enabled) }}
{{- fail "metrics.podMonitor, metrics.prometheusRule and metrics.dashboard need metrics.enabled" }}
{{- end }}
{{- if $metrics.podMonitor.enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "parley.metadata" (list $ "parley-metrics-reader") | nindent 2 }}
automountServiceAccountToken: false
---
# A PodMonitor takes its token only from a Secret. Kubernetes fills this one in.
apiVersion: v1
kind: Secret
metadata:
  {{- include "parley.metadata" (list $ "parley-metrics-reader") | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: parley-metrics-reader
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: parley-metrics-reader
  labels:
    {{- include "parley.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: parley-metrics-reader}
subjects:
- {kind: ServiceAccount, name: parley-metrics-reader, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "parley.metadata" (list $ "parley-manager" $metrics.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchExpressions:
    - {key: app.kubernetes.io/name, operator: In, values: [parley-manager, parley-triggers]}
  podMetricsEndpoints:
  - port: metrics
    scheme: https
    authorization:
      credentials: {name: parley-metrics-reader, key: token}
    # The manager makes its CA after this is installed, and renews it. By default the Prometheus Operator would notice neither.
    tlsConfig:
      insecureSkipVerify: true
    # A series' namespace is that of its sessions, not the manager's.
    honorLabels: true
{{- end }}
{{- if $metrics.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "parley.metadata" (list $ "parley" $metrics.prometheusRule.labels) | nindent 2 }}
spec:
  {{- .Files.Get "base/monitoring/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if $metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "parley.metadata" (list $ "parley-dashboard" $metrics.dashboard.labels) | nindent 2 }}
data:
  {{- dict "parley.json" (.Files.Get "base/monitoring/dashboard.json") | toYaml | nindent 2 }}
{{- end }}
