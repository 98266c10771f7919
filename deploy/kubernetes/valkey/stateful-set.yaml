apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ssegate-valkey
spec:
  replicas: 1 # While it restarts, the gateway does as `store.on_failure` says.
  serviceName: ssegate-valkey
  selector:
    matchLabels:
      app.kubernetes.io/name: ssegate-valkey
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ssegate-valkey
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: valkey
          image: valkey/valkey:9.1.0
          # Without `appendonly`, a crash would forget up to an hour of spend.
          args: [valkey-server, --appendonly, "yes", --save, "", --requirepass, "$(VALKEY_PASSWORD)"]
          envFrom:
            - secretRef:
                name: ssegate-valkey
          ports:
            - name: valkey
              containerPort: 6379
          volumeMounts:
            - name: data
              mountPath: /data
          readinessProbe:
            tcpSocket: { port: valkey }
            periodSeconds: 2
          resources:
            # Room for `resume.max_bytes`, and for the copy that Valkey makes to rewrite its file.
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 4Gi }
