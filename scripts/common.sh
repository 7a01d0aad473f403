# shellcheck shell=bash
# What the scripts that build bundles, images and disks share. They source this file.

digest() { sha256sum | cut -c1-16; }
as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# quietly COMMAND... shows the command's messages only if it fails.
quietly() {
  local log status=0
  log=$(mktemp)
  "$@" 2>"$log" || status=$?
  ((status == 0)) || tail -n 30 "$log" >&2
  rm "$log"
  return "$status"
}

# debian_root SUITE TARGET OPTION... makes a Debian root file system with mmdebstrap, from the mirror that apt uses.
# TARGET is a folder, or - for a tar archive on standard output.
debian_root() {
  local mirror
  # shellcheck disable=SC2016 # apt expands this itself
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' 2>/dev/null | sed -n 1p) || true
  quietly as_root mmdebstrap "${@:3}" "$1" "$2" ${mirror:+"$mirror"}
}
