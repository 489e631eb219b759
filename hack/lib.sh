# shellcheck shell=bash
# Shared by the scripts in hack/. Works in macOS's bash 3.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TOOLS=${TOOLS:-.tools}
[[ $TOOLS == /* ]] || TOOLS=$ROOT/$TOOLS
export TOOLS PATH=$TOOLS/bin:$PATH

die() {
  echo "error: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# need PROGRAM WAY_OUT
need() { have "$1" || die "$1 is missing: $2"; }

# fingerprint FILE...: a short name that changes when the files' content does. "-" is standard input.
fingerprint() { cat "$@" | cksum | cut -d' ' -f1; }

# checksum BITS: the SHA-2 of standard input.
checksum() {
  if have "sha$1sum"; then "sha$1sum"; else shasum -a "$1"; fi | cut -d' ' -f1
}
