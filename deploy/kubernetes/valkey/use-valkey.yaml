apiVersion: apps/v1
kind: Deployment
metadata:
  name: ssegate
spec:
  template:
    spec:
      containers:
        - name: ssegate
          env:
            - name: VALKEY_PASSWORD
              valueFrom:
                secretKeyRef: { name: ssegate-valkey, key: VALKEY_PASSWORD }
            - name: SSEGATE_STORE__URL
              value: redis://:$(VALKEY_PASSWORD)@ssegate-valkey:6379
