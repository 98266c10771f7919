apiVersion: v1
kind: Service
metadata:
  name: ssegate
  labels:
    app.kubernetes.io/name: ssegate
spec:
  selector:
    app.kubernetes.io/name: ssegate
  ports:
    - name: http
      port: 8080
      targetPort: http
