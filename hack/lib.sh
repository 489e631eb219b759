# shellcheck shell=bash
# Shared by the scripts in hack/. Works in macOS's bash 3.

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# need PROGRAM WAY_OUT
need() { have "$1" || die "$1 is missing: $2"; }

# fingerprint FILE...: a short name that changes when the files' content does.
fingerprint() { cat "$@" | cksum | cut -d' ' -f1; }
