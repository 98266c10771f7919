# A Valkey, in which the replicas share limits, spend and resumable answers. ../../kustomization.yaml turns it on.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - stateful-set.yaml
  - service.yaml
  - network-policy.yaml

# Apart from keys.env, so that a new key does not restart Valkey, and Valkey never sees a key.
secretGenerator:
  - name: ssegate-valkey
    envs: [password.env]

patches:
  - path: use-valkey.yaml
