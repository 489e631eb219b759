apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
configMapGenerator:
  - name: pi-operator-config
    namespace: pi-operator-system
    files:
      - config.yaml
