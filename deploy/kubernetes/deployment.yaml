apiVersion: apps/v1
kind: Deployment
metadata:
  name: ssegate
  labels:
    app.kubernetes.io/name: ssegate
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels:
      app.kubernetes.io/name: ssegate
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ssegate
    spec:
      terminationGracePeriodSeconds: 320 # shutdown_delay and shutdown_timeout in config.toml, and a margin.
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: ssegate
      containers:
        - name: ssegate
          image: ssegate
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: SSEGATE_CONFIG
              value: /etc/ssegate/config.toml
          envFrom:
            - secretRef:
                name: ssegate-keys
          volumeMounts:
            - name: config
              mountPath: /etc/ssegate
              readOnly: true
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          livenessProbe: # Patient, since a replica that is only busy still has answers to finish.
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            # No CPU limit: throttling would show as pauses in every stream.
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        - name: config
          configMap:
            name: ssegate-config
