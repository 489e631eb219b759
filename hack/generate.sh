#!/usr/bin/env bash
# Regenerates everything that derives from the Go types and markers. Run it with `make generate`.
set -euo pipefail
cd "$(dirname "$0")/.."

# A cost is a float, the one type that takes 5 and 2.50 as people write them.
controller-gen object crd:generateEmbeddedObjectMeta=true,allowDangerousTypes=true rbac:roleName=pi-operator-manager \
  paths=./api/... paths=./controllers \
  output:crd:dir=config/crd/bases output:rbac:dir=config/rbac

# Kubernetes' own types come with schemas that admit what those types can't decode: any integer for an int32, and
# quantities such as 1e1.5. One such object would fail the manager's every list, and no marker reaches these fields.
quantity='^[+-]?([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$'
for crd in config/crd/bases/*.yaml; do
  bounded=$(awk -v quantity="$quantity" '
    { indent = $0; sub(/[^ ].*/, "", indent) }
    int32 && /^ *type: integer$/ { print indent "maximum: 2147483647"; print indent "minimum: -2147483648" }
    { int32 = /^ *format: int32$/ }
    /^ *pattern: .*KMGTPE/ { print indent "maxLength: 64"; $0 = indent "pattern: " quantity }
    { print }' "$crd")
  printf '%s\n' "$bounded" >"$crd"
done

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
