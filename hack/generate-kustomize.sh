#!/usr/bin/env bash
# Renders the chart's defaults into config/, so that `kubectl apply -k config/default` installs what Helm does.
set -euo pipefail
cd "$(dirname "$0")/.."

header='# Generated from charts/pi-operator by "make generate". DO NOT EDIT.'

# The configuration's checksum goes with Helm's labels: kustomize restarts the manager by renaming the ConfigMap.
render() {
  helm template pi-operator charts/pi-operator --namespace pi-operator-system --kube-version 1.29.0 \
    --set crds.install=false --show-only "templates/$1" |
    grep -vE '^(# Source: |$)|^ +(helm\.sh/chart|app\.kubernetes\.io/managed-by|checksum/config): '
}

write() { { echo "$header"; cat; } >"config/$1"; }

render deployment.yaml | write manager/deployment.yaml
render config.yaml | sed -e '1,/config.yaml: |/d' -e 's/^    //' | write manager/config.yaml
for template in serviceaccount manager-rolebinding leader-election user-roles; do
  render "$template.yaml" | write "rbac/$template.yaml"
done
