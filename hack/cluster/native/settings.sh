# shellcheck shell=bash disable=SC2034
# What the parts of the native driver share.

# shellcheck source=hack/cluster/env.sh
. "$(dirname "${BASH_SOURCE[0]}")/../env.sh"
NATIVE=$ROOT/hack/cluster/native
# shellcheck source=hack/cluster/pack.sh
. "$NATIVE/../pack.sh"

NODE=node
NODE_IP=10.244.0.1
POD_NET=10.244.0.0/24
SERVICE_NET=10.96.0.0/16
API_IP=10.96.0.1
PAUSE_IMAGE=localhost/pause:1
PKI=$STATE/pki
DEBIAN=$TOOLS/debian
PATH=$PATH:/usr/sbin:/sbin

use_debian_packages() {
  local lib=lib/x86_64-linux-gnu
  export PATH=$DEBIAN/usr/bin:$DEBIAN/usr/sbin:$DEBIAN/bin:$DEBIAN/sbin:$PATH
  export LD_LIBRARY_PATH=$DEBIAN/usr/$lib:$DEBIAN/$lib XTABLES_LIBDIR=$DEBIAN/usr/$lib/xtables
}

# retry SECONDS CMD...: polls until CMD succeeds.
retry() {
  local end=$((SECONDS + $1))
  shift
  until "$@" &>/dev/null; do
    ((SECONDS < end)) || die "timed out on: $*"
    sleep 0.3
  done
}
