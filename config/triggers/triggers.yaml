apiVersion: apps/v1
kind: Deployment
metadata:
  name: parley-triggers
  namespace: parley-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: parley-triggers
  template:
    metadata:
      labels:
        app.kubernetes.io/name: parley-triggers
    spec:
      serviceAccountName: parley-triggers
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: parley-triggers
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: triggers
        image: localhost/parley-manager:dev
        command: [/parley-triggers]
        args:
        - -manager-namespace=$(POD_NAMESPACE)
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        ports:
        - name: hooks
          containerPort: 8080
        - name: metrics
          containerPort: 8082
        - name: probes
          containerPort: 8081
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
        # A forge does not resend, so a pod that is stopping takes deliveries until the Service has dropped it.
        lifecycle:
          preStop:
            sleep: {seconds: 5}
        resources:
          requests:
            cpu: 10m
            memory: 32Mi
          limits:
            memory: 1Gi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  name: parley-triggers
  namespace: parley-system
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: parley-triggers
  ports:
  - {name: http, port: 80, targetPort: hooks}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: parley-triggers
  namespace: parley-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: parley-triggers
