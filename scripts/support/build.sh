# shellcheck shell=bash
# Source this for `configure` and `build`. NAME is a folder of build/. Both write only to standard error.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=scripts/support/packages.sh
source "$root/scripts/support/packages.sh"

# usage: locked NAME COMMAND...
# Two scripts that start at once take turns in a build folder.
locked() {
  local folder=$root/build/$1
  shift
  mkdir -p "$folder" 2>/dev/null || true
  [[ -w $folder ]] || fail "cannot write to $folder; run this as the owner of the clone, or in a copy of your own"
  flock --close "$folder" "$@"
}

# usage: configure NAME [-DOPTION=VALUE...]
# Options that earlier calls set stay in force.
configure() {
  local name=$1 folder=$root/build/$1 output
  shift
  # A build folder holds absolute paths, so one that came along with a moved or copied clone is of no use.
  if [[ -e $folder/source-root && $(<"$folder/source-root") != "$root" ]]; then rm -rf "$folder"; fi
  if [[ -e $folder/source-root && $# -eq 0 ]]; then return; fi
  # shellcheck disable=SC2016
  output=$(locked "$name" sh -c 'folder=$1 root=$2; shift 2
    if [ -e "$folder/build.ninja" ]; then meson configure "$folder" "$@"; else meson setup "$folder" "$root" "$@"; fi &&
      echo "$root" >"$folder/source-root"' sh "$folder" "$root" "$@" 2>&1 </dev/null) ||
    fail "could not configure $folder:"$'\n'"$output"
}

# usage: build NAME [TARGET...]
build() {
  local name=$1 folder=$root/build/$1
  shift
  [[ $(ninja -C "$folder" -n "$@" 2>&1) == *"no work to do"* ]] ||
    locked "$name" ninja -C "$folder" -j "$(nproc)" "$@" </dev/null >&2 || fail "the build in $folder failed"
}

# usage: usage SYNOPSIS [ARGUMENT...]
# Ends a script that was given wrong arguments, or asked for help.
usage() {
  case "${2-}" in
    -h | --help) echo "usage: $0 $1" && exit 0 ;;
    *) echo "usage: $0 $1" >&2 && exit 2 ;;
  esac
}
