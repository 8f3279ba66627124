{{- $snapshots := .Values.snapshots }}
{{- $google := hasPrefix "gs://" (default "" $snapshots.url) }}
{{- if and $snapshots.secretName (not $snapshots.url) }}
{{- fail "snapshots.secretName needs snapshots.url" }}
{{- end }}
{{- /* A template can read a duration only by adding it to a date. One that is too long to read adds nothing. */}}
{{- $start := now }}
{{- $end := dateModify $snapshots.grace $start }}
{{- if or ($end.Before (dateModify "1s" $start)) ($end.After (dateModify "87600h" $start)) }}
{{- fail "snapshots.grace must be from 1s to 87600h" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "parley.metadata" (list $ "parley-manager") | nindent 2 }}
{{- $ports := .Values.manager.ports }}
spec:
  {{- if .Values.manager.hostNetwork }}
  # A new pod cannot start beside an old one that holds the node's ports.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  {{- include "parley.deployment" (list $ "manager") | nindent 2 }}
      {{- if .Values.manager.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      serviceAccountName: parley-manager
      {{- with $snapshots.secretName }}
      volumes:
      - name: bucket
        secret:
          secretName: {{ quote . }}
          {{- if $google }}
          # Without this key the pod does not start. Google's driver would only print a warning.
          items:
          - {key: key.json, path: key.json}
          {{- end }}
      {{- end }}
      containers:
      - {{ include "parley.container" (list $ "manager") | indent 8 | trim }}
        args:
        - {{ printf "-runner-image=%s/parley-runner:%s" .Values.image.registry .Values.image.tag | quote }}
        - -manager-namespace=$(POD_NAMESPACE)
        - -knock-address=[$(POD_IP)]:{{ $ports.knock }}
        {{- if .Values.manager.hostNetwork }}
        - -host-network
        {{- end }}
        {{- if .Values.openShift }}
        - -openshift
        {{- end }}
        {{- with .Values.namespaces }}
        - -namespaces={{ join "," . }}
        {{- end }}
        {{- if not .Values.liveAPI.enabled }}
        - -live-address=0
        {{- else if ne (int $ports.live) 8443 }}
        - -live-address=:{{ $ports.live }}
        {{- end }}
        {{- if not .Values.metrics.enabled }}
        - -metrics-address=0
        {{- else if ne (int $ports.metrics) 8080 }}
        - -metrics-address=:{{ $ports.metrics }}
        {{- end }}
        {{- if ne (int $ports.probes) 8081 }}
        - -probe-address=:{{ $ports.probes }}
        {{- end }}
        {{- if ne (int .Values.usage.days) 400 }}
        - -usage-days={{ int .Values.usage.days }}
        {{- end }}
        {{- if ne (int .Values.usage.records) 10000 }}
        - -usage-records={{ int .Values.usage.records }}
        {{- end }}
        {{- with $snapshots.url }}
        - {{ print "-snapshot-url=" . | quote }}
        {{- end }}
        {{- if ne $snapshots.grace "168h" }}
        - -snapshot-grace={{ $snapshots.grace }}
        {{- end }}
        {{- if .Values.tracing.content }}
        - -trace-content
        {{- end }}
        {{- with .Values.manager.extraArgs }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- with $snapshots.secretName }}
        volumeMounts:
        - {name: bucket, mountPath: /etc/parley/bucket, readOnly: true}
        {{- if not $google }}
        envFrom:
        - secretRef:
            name: {{ quote . }}
        {{- end }}
        {{- end }}
        env:
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        {{- if and $google $snapshots.secretName }}
        - name: GOOGLE_APPLICATION_CREDENTIALS
          value: /etc/parley/bucket/key.json
        {{- end }}
        {{- with .Values.manager.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- /* Last, since $(NAME) in a value stands only for a variable before it. */}}
        {{- with .Values.tracing.endpoint }}
        - name: OTEL_EXPORTER_OTLP_ENDPOINT
          value: {{ quote . }}
        - name: OTEL_EXPORTER_OTLP_PROTOCOL
          value: {{ $.Values.tracing.protocol }}
        {{- end }}
        ports:
        {{- if .Values.liveAPI.enabled }}
        - name: live
          containerPort: {{ $ports.live }}
        {{- end }}
        - name: knock
          containerPort: {{ $ports.knock }}
          protocol: UDP
        {{- if .Values.metrics.enabled }}
        - name: metrics
          containerPort: {{ $ports.metrics }}
        {{- end }}
        - name: probes
          containerPort: {{ $ports.probes }}
        {{- include "parley.probes" . | nindent 8 }}
---
{{ include "parley.disruptionBudget" (list $ "parley-manager") }}
