# What the chart installs with its default values. docs/operating.md shows an overlay that sets the images.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pi-operator-system
resources:
  - namespace.yaml
  - ../crd
  - ../rbac
  - ../manager
