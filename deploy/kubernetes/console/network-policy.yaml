# No pod may connect to the console. `kubectl port-forward` still can.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ssegate-console
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: ssegate-console
  policyTypes: [Ingress]
