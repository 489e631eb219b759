apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - serviceaccount.yaml
  - role.yaml
  - manager-rolebinding.yaml
  - leader-election.yaml
  - user-roles.yaml
