#!/bin/sh
# Opens host folders to the daemon's group. It runs as uid 0 in that group with no capabilities:
# enough to change the group and mode of a folder that root owns, and of no other.
#
# usage: prepare.sh HOST_MOUNTINFO [MOUNTPOINT VOLUME FOLDER]...
# FOLDER is relative to VOLUME, and is made only while the host has MOUNTPOINT mounted.
# A failure is a warning: the daemon must start, to report what it cannot probe.
set -u

mountinfo=$1
shift
group=$(id -g)

is_mounted() {
  [ "$1" = / ] || cut -d ' ' -f 5 "$mountinfo" | sed 's/\\040/ /g' | grep -qxF -- "$1"
}

prepare() (
  is_mounted "$1" || { echo "$1 is not mounted"; exit 1; }
  cd "$2" || exit
  umask 022
  set -f
  IFS=/
  for part in $3; do
    [ ! -L "$part" ] || { echo "$part is a symbolic link"; exit 1; }
    [ -d "$part" ] || mkdir -- "$part" || exit
    cd -P "./$part" || exit
  done
  case $(stat -c %g:%A .) in "$group":d???rw[xs]*) exit 0 ;; esac
  # A mistyped path must not open someone's data to the daemon.
  contents=$(ls -A) || exit
  [ -z "$contents" ] || { echo "it is not empty"; exit 1; }
  chgrp "$group" . && chmod 0770 .
)

while [ $# -gt 0 ]; do
  problem=$(prepare "$1" "$2" "$3" 2>&1) || echo "warning: left $2/$3 alone: $problem" >&2
  shift 3
done
