{{/*
Names are fixed, whatever the release is called: a cluster has one Parley, and the manager knows its
Service, lease and label by name.
*/}}
{{- define "parley.labels" -}}
app.kubernetes.io/part-of: parley
{{- end }}

{{/* The metadata of an object in the release's namespace: (list $ NAME), or (list $ NAME LABELS), whose labels win. */}}
{{- define "parley.metadata" -}}
{{- $labels := include "parley.labels" . | fromYaml }}
{{- range $key, $value := slice . 2 | first }}
{{- $_ := set $labels $key $value }}
{{- end -}}
name: {{ index . 1 }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels:
  {{- toYaml $labels | nindent 2 }}
{{- end }}

{{/* The objects in some files of base/, moved to the release's namespace, as a JSON list: (list $ GLOB). */}}
{{- define "parley.base" -}}
{{- $root := index . 0 }}
{{- $objects := list }}
{{- range $path, $_ := $root.Files.Glob (index . 1) }}
  {{- $text := $root.Files.Get $path | replace "namespace: parley-system" (printf "namespace: %q" $root.Release.Namespace) }}
  {{- range regexSplit "(?m)^---\r?$" $text -1 }}
    {{- with fromYaml . }}
      {{- $objects = append $objects (merge . (dict "metadata" (dict "labels" (include "parley.labels" . | fromYaml)))) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $objects }}
{{- end }}

{{/* A Deployment's spec, up to the containers: (list $ COMPONENT). */}}
{{- define "parley.deployment" -}}
{{- $values := (index . 0).Values }}
{{- $component := get $values (index . 1) }}
{{- $annotations := deepCopy (default dict $component.podAnnotations) }}
{{- /* A platform gives a pod its identity when the pod is made, so a change of identity must replace the pods. */}}
{{- with $component.serviceAccountAnnotations }}
{{- $_ := set $annotations "checksum/service-account" (toJson . | sha256sum) }}
{{- end }}
{{- $name := print "parley-" (index . 1) -}}
replicas: {{ $component.replicas }}
selector:
  matchLabels:
    app.kubernetes.io/name: {{ $name }}
template:
  metadata:
    labels:
      app.kubernetes.io/name: {{ $name }}
      {{- with $component.podLabels }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    {{- with $annotations }}
    annotations:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    {{- with $values.image.pullSecrets }}
    imagePullSecrets:
      {{- toYaml . | nindent 4 }}
    {{- end }}
    {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
    {{- with get $component $field }}
    {{- toYaml (dict $field .) | nindent 4 }}
    {{- end }}
    {{- end }}
    topologySpreadConstraints:
    {{- with $component.topologySpreadConstraints }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          app.kubernetes.io/name: {{ $name }}
    {{- end }}
    securityContext:
      runAsNonRoot: true
      seccompProfile:
        type: RuntimeDefault
{{- end }}

{{/* What the containers share: (list $ COMPONENT). */}}
{{- define "parley.container" -}}
{{- $values := (index . 0).Values -}}
name: {{ index . 1 }}
image: {{ printf "%s/parley-manager:%s" $values.image.registry $values.image.tag | quote }}
{{- with $values.image.pullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
{{- with (get $values (index . 1)).resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* The probes of the manager and the trigger program. */}}
{{- define "parley.probes" -}}
# The program serves no probe while it waits for the API server.
startupProbe:
  httpGet:
    path: /healthz
    port: probes
  periodSeconds: 2
  failureThreshold: 1800
livenessProbe:
  httpGet:
    path: /healthz
    port: probes
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet:
    path: /readyz
    port: probes
  periodSeconds: 2
  timeoutSeconds: 2
{{- end }}

{{/* A Deployment's PodDisruptionBudget: (list $ NAME). */}}
{{- define "parley.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "parley.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ index . 1 }}
{{- end }}
