# shellcheck shell=bash
# The version and the registry that all of a release's files and images share.

# shellcheck source=hack/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
cd "$ROOT" || exit

CHART=charts/pi-operator
CHART_VERSION=$(sed -n 's/^version: //p' "$CHART/Chart.yaml")

# Helm, krew and npm all want a semantic version, which a checkout with no tag has not got.
VERSION=${VERSION:-dev}
if [[ $VERSION == dev ]]; then
  VERSION=$CHART_VERSION-dev
elif [[ $VERSION =~ ^[0-9a-f]{7,40}(-dirty)?$ ]]; then
  VERSION=$CHART_VERSION-g$VERSION
fi
VERSION=${VERSION#v}

number='(0|[1-9][0-9]*)'
word="($number|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
[[ $VERSION =~ ^$number\.$number\.$number(-$word(\.$word)*)?$ && ${#VERSION} -le 50 ]] ||
  die "VERSION is \"$VERSION\"; give one like 1.2.3 or 1.2.3-rc.1, of at most 50 characters and with no \"+\", which an image's tag can't hold"

REGISTRY=${REGISTRY:-}
REGISTRY=${REGISTRY%/}
[[ -z $REGISTRY || $REGISTRY =~ ^[a-z0-9][a-z0-9.-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*$ ]] ||
  die "REGISTRY is \"$REGISTRY\"; give a host and a path in lower case, like registry.example.com/pi-operator"
