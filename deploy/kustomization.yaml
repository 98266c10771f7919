# kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - kubernetes/deployment.yaml
  - kubernetes/service.yaml
  - kubernetes/autoscaler.yaml
  - kubernetes/disruption-budget.yaml

# For limits, budgets and resumable answers. It needs kubernetes/valkey/password.env.
# components: [kubernetes/valkey]
# Or, for issued keys and the console too, with kubernetes/console/admin.env:
#   components: [kubernetes/valkey, kubernetes/console]

images:
  - name: ssegate
    newName: registry.example.com/ssegate # Where you pushed it.
    newTag: 0.3.0

# Their names end in a hash of their content, so a change to either file starts a rolling update.
configMapGenerator:
  - name: ssegate-config
    files: [config.toml]
secretGenerator:
  - name: ssegate-keys
    envs: [keys.env]
