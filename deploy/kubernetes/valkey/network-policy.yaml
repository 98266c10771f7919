apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ssegate-valkey
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: ssegate-valkey
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: ssegate
      ports:
        - port: valkey
