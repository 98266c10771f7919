apiVersion: apps/v1
kind: Deployment
metadata:
  name: ssegate-console
  labels:
    app.kubernetes.io/name: ssegate-console
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ssegate-console
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ssegate-console
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: ssegate
          image: ssegate
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: VALKEY_PASSWORD
              valueFrom:
                secretKeyRef: { name: ssegate-valkey, key: VALKEY_PASSWORD }
            - name: SSEGATE_STORE__URL
              value: redis://:$(VALKEY_PASSWORD)@ssegate-valkey:6379
            - name: SSEGATE_SERVER__ADMIN_KEY
              valueFrom:
                secretKeyRef: { name: ssegate-console, key: ADMIN_KEY }
            - name: SSEGATE_CONFIG
              value: /etc/ssegate/config.toml
          envFrom:
            - secretRef:
                name: ssegate-keys
          volumeMounts:
            - name: config
              mountPath: /etc/ssegate
              readOnly: true
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          resources:
            requests: { cpu: 50m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        - name: config
          configMap:
            name: ssegate-config
