# shellcheck shell=bash

# pack ROOTFS NAME ARCHIVE [ENTRYPOINT...]: writes a one-layer image in the format of `docker save`.
pack() {
  local rootfs=$1 name=$2 archive=$3 scratch entrypoint=
  shift 3
  (($# == 0)) || entrypoint=$(printf '"%s",' "$@")
  scratch=$(mktemp -d)
  chmod -R a+rX "$rootfs"
  tar -C "$rootfs" --numeric-owner -cf "$scratch/layer.tar" .
  cat >"$scratch/config.json" <<END
{"architecture": "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')", "os": "linux",
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(checksum 256 <"$scratch/layer.tar")"]},
 "config": {"User": "65532:65532", "Entrypoint": [${entrypoint%,}], "Env": ["PATH=/usr/local/bin:/usr/bin:/bin"]}}
END
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$name\"], \"Layers\": [\"layer.tar\"]}]" >"$scratch/manifest.json"
  tar -C "$scratch" -cf "$archive.$$" manifest.json config.json layer.tar
  mv "$archive.$$" "$archive"
  rm -r "$scratch"
}
