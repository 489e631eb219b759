#!/usr/bin/env bash
# Regenerates everything that derives from the Go types and markers. Run it with `make generate`.
set -euo pipefail
cd "$(dirname "$0")/.."

controller-gen object crd:generateEmbeddedObjectMeta=true rbac:roleName=pi-operator-manager \
  paths=./api/... paths=./controllers \
  output:crd:dir=config/crd/bases output:rbac:dir=config/rbac

# A chart can read only files below its own folder.
generated=charts/pi-operator/generated
rm -rf "$generated"
mkdir -p "$generated/crds"
cp config/crd/bases/*.yaml "$generated/crds/"
cp config/rbac/role.yaml "$generated/"

hack/generate-kustomize.sh

# The page is written only once it is whole.
reference=$(go run ./hack/apidocs)
echo "$reference" >docs/reference.md
