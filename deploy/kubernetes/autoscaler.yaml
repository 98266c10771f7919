apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: ssegate
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: ssegate
  minReplicas: 2
  maxReplicas: 10
  metrics:
    # A replica uses one core at most. This adds one at half of that.
    - type: Resource
      resource:
        name: cpu
        target: { type: AverageValue, averageValue: 500m }
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - { type: Pods, value: 1, periodSeconds: 320 }
