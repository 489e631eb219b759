# shellcheck shell=bash
# The Pi image, put together from the pinned Pi and Node.js and this machine's bash, git and busybox.

# add_program ROOTFS PROGRAM PATH: copies a program to PATH, and the libraries that it loads.
add_program() {
  local program library to
  program=$(realpath "$2")
  install -D "$program" "$1$3"
  for library in $(ldd "$program" | awk '/=> \// {print $3} /^\t\// {print $1}'); do
    case $library in
      /lib* | /usr/lib*) to=$library ;;
      *) to=/usr/local/lib/${library##*/} ;; # Node.js from conda-forge looks in ../lib.
    esac
    [[ -e $1$to ]] || install -D "$library" "$1$to"
  done
}

add_shell() {
  local applet
  add_program "$1" "$(command -v bash)" /bin/bash
  install "$(use_debian_packages && command -v busybox)" "$1/bin/busybox"
  for applet in $("$1/bin/busybox" --list); do [[ -e $1/bin/$applet ]] || ln -s busybox "$1/bin/$applet"; done
  ln -s /bin/busybox "$1/usr/bin/env"
}

add_git() {
  local core name
  core=$(git --exec-path)
  add_program "$1" "$(command -v git)" /usr/bin/git
  add_program "$1" "$core/git-remote-http" "$core/git-remote-http"
  add_program "$1" "$core/git-daemon" "$core/git-daemon"
  ln -s git-remote-http "$1$core/git-remote-https"
  for name in git git-upload-pack git-receive-pack; do ln -s /usr/bin/git "$1$core/$name"; done
  cp "$core"/git-{submodule,sh-setup,sh-i18n} "$1$core"
  mkdir -p "$1/usr/share/git-core/templates"
}

add_node() {
  add_program "$1" "$TOOLS/bin/node" /usr/local/bin/node
  mkdir -p "$1/usr/local/lib/node_modules"
  cp -R "$(dirname "$(dirname "$(realpath "$TOOLS/bin/npm")")")" "$1/usr/local/lib/node_modules/npm"
  ln -s ../lib/node_modules/npm/bin/npm-cli.js "$1/usr/local/bin/npm"
}

add_pi() {
  local tree
  tree=$(dirname "$(dirname "$(readlink "$TOOLS/bin/pi")")")
  mkdir -p "$1/opt/pi/node_modules" "$1/opt/extensions"
  tar -C "$tree" --exclude '*.map' --exclude '*.d.ts' --exclude '*.d.mts' -cf - . | tar -C "$1/opt/pi/node_modules" -xf -
  ln -s /opt/pi/node_modules/.bin/pi "$1/usr/local/bin/pi"
  cp "$ROOT"/test/extensions/*.ts "$1/opt/extensions"
}

# load_pi_image NAME: the name's tag stands for the content, so an archive of that name can be used again.
load_pi_image() {
  local archive=$TOOLS/cache/pi-image-${1##*:}.tar rootfs
  if [[ ! -e $archive ]]; then
    rootfs=$(mktemp -d)
    mkdir -p "$TOOLS/cache" "$rootfs"/{etc,usr/bin}
    mkdir -m 1777 "$rootfs/tmp"
    echo 'pi:x:65532:65532::/home/pi:/bin/bash' >"$rootfs/etc/passwd"
    add_shell "$rootfs"
    add_git "$rootfs"
    add_node "$rootfs"
    add_pi "$rootfs"
    pack "$rootfs" "$1" "$archive"
    rm -rf "$rootfs"
  fi
  load "$archive"
}
