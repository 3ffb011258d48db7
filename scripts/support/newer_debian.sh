# shellcheck shell=bash
# Source this to download from Debian 13, without installing anything.

newer_suite=trixie

# usage: newer_apt deb|deb-src FOLDER ARGUMENT...
# Runs apt-get with its state in FOLDER, so it knows only that suite, and takes every dependency for missing.
newer_apt() {
  local kind=$1 work=$2 mirror
  shift 2
  mkdir -p "$work"/{lists,archives}/partial
  touch "$work/status"
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  [[ -n $mirror ]] || fail "apt knows no Debian mirror; run apt-get update"
  echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $newer_suite main" >"$work/sources.list"
  apt-get -qq -o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts=- -o Dir::State="$work" \
    -o Dir::State::status="$work/status" -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)" "$@"
}
