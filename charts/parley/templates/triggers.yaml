{{- $triggers := .Values.triggers }}
{{- /* A trigger posts its turns to the live API. */}}
{{- if and $triggers.enabled .Values.liveAPI.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "parley.metadata" (list $ "parley-triggers") | nindent 2 }}
spec:
  {{- include "parley.deployment" (list $ "triggers") | nindent 2 }}
      serviceAccountName: parley-triggers
      containers:
      - {{ include "parley.container" (list $ "triggers") | indent 8 | trim }}
        command: [/parley-triggers]
        args:
        - -manager-namespace=$(POD_NAMESPACE)
        {{- with .Values.namespaces }}
        - -namespaces={{ join "," . }}
        {{- end }}
        {{- with $triggers.externalURL }}
        - {{ print "-external-url=" . | quote }}
        {{- end }}
        {{- if not .Values.metrics.enabled }}
        - -metrics-address=0
        {{- end }}
        {{- with $triggers.extraArgs }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        {{- with $triggers.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - name: hooks
          containerPort: 8080
        {{- if .Values.metrics.enabled }}
        - name: metrics
          containerPort: 8082
        {{- end }}
        - name: probes
          containerPort: 8081
        {{- include "parley.probes" . | nindent 8 }}
        # A forge does not resend, so a pod that is stopping takes deliveries until the Service has dropped it.
        lifecycle:
          preStop:
            sleep: {seconds: 5}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "parley.metadata" (list $ "parley-triggers") | nindent 2 }}
  {{- with $triggers.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $triggers.service.type }}
  selector:
    app.kubernetes.io/name: parley-triggers
  ports:
  - {name: http, port: 80, targetPort: hooks}
---
{{ include "parley.disruptionBudget" (list $ "parley-triggers") }}
{{- end }}
