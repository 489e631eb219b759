# shellcheck shell=bash
# Where this clone's cluster keeps its state, and which driver runs it.
#
# A driver is a program with the verbs check, tools, up, running, down, run CMD..., load ARCHIVE,
# pi-image NAME and node CMD....

# shellcheck source=hack/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

STATE=$ROOT/.cluster
export KUBECONFIG=$STATE/kubeconfig KUBECACHEDIR=$STATE/cache HELM_CACHE_HOME=$STATE/cache

# driver VERB...: a running cluster keeps the driver that started it.
driver() { "$(driver_path)" "$@"; }

driver_path() {
  local name=${CLUSTER_DRIVER:-}
  [[ ! -s $STATE/driver ]] || name=$(<"$STATE/driver")
  if [[ -z $name ]]; then
    name=kind
    if [[ $EUID == 0 && -d /sys/fs/cgroup/memory ]]; then name=native; fi
  fi
  echo "$ROOT/hack/cluster/$name/driver"
}
