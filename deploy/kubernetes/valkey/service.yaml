apiVersion: v1
kind: Service
metadata:
  name: ssegate-valkey
spec:
  selector:
    app.kubernetes.io/name: ssegate-valkey
  ports:
    - name: valkey
      port: 6379
      targetPort: valkey
