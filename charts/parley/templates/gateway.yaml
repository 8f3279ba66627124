{{- $gateway := .Values.gateway }}
{{- if $gateway.enabled }}
{{- if and .Values.namespaces (not (has $gateway.namespace .Values.namespaces)) }}
{{- fail (printf "gateway.namespace is %q, where no session would run: set it to one of namespaces" $gateway.namespace) }}
{{- end }}
{{- $service := "parley-gateway.$(POD_NAMESPACE)" }}
{{- $hosts := list "parley-gateway" $service (print $service ".svc") (print $service ".svc.cluster.local") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "parley.metadata" (list $ "parley-gateway") | nindent 2 }}
spec:
  {{- include "parley.deployment" (list $ "gateway") | nindent 2 }}
      # It acts with each caller's token, and has none of its own.
      automountServiceAccountToken: false
      containers:
      - {{ include "parley.container" (list $ "gateway") | indent 8 | trim }}
        command: [/parley-gateway]
        args:
        - -namespace={{ $gateway.namespace }}
        - {{ concat $hosts $gateway.hosts | join "," | print "-hosts=" | quote }}
        {{- with $gateway.origins }}
        - {{ join "," . | print "-origins=" | quote }}
        {{- end }}
        {{- if $gateway.shared }}
        - -shared
        {{- end }}
        {{- if $gateway.tlsSecretName }}
        - -tls-cert-file=/tls/tls.crt
        - -tls-key-file=/tls/tls.key
        {{- end }}
        {{- with $gateway.extraArgs }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        {{- with $gateway.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - name: http
          containerPort: 8080
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
            {{- if $gateway.tlsSecretName }}
            scheme: HTTPS
            {{- end }}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /healthz
            port: http
            {{- if $gateway.tlsSecretName }}
            scheme: HTTPS
            {{- end }}
          periodSeconds: 2
          timeoutSeconds: 2
        volumeMounts:
        - name: cluster-ca
          mountPath: /var/run/secrets/kubernetes.io/serviceaccount
          readOnly: true
        {{- if $gateway.tlsSecretName }}
        - name: tls
          mountPath: /tls
          readOnly: true
        {{- end }}
      volumes:
      - name: cluster-ca
        configMap:
          name: kube-root-ca.crt
      {{- with $gateway.tlsSecretName }}
      - name: tls
        secret:
          secretName: {{ quote . }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "parley.metadata" (list $ "parley-gateway") | nindent 2 }}
  {{- with $gateway.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $gateway.service.type }}
  selector:
    app.kubernetes.io/name: parley-gateway
  ports:
  {{- if $gateway.tlsSecretName }}
  - {name: https, port: 443, targetPort: http}
  {{- else }}
  - {name: http, port: 80, targetPort: http}
  {{- end }}
{{- end }}
