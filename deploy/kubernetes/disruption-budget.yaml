apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ssegate
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: ssegate
