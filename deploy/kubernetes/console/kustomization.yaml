# The console, on a replica of its own that no Service leads to. It needs ../valkey, and admin.env.
# Only this replica has the admin key, so on the others all of /admin is 404.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - deployment.yaml
  - network-policy.yaml

secretGenerator:
  - name: ssegate-console
    envs: [admin.env]

patches:
  - target: { kind: Deployment, name: "ssegate(-console)?" }
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: { name: SSEGATE_STORE__HISTORY, value: "100000" }
  - target: { kind: NetworkPolicy, name: ssegate-valkey }
    patch: |
      - op: add
        path: /spec/ingress/0/from/-
        value: { podSelector: { matchLabels: { app.kubernetes.io/name: ssegate-console } } }
