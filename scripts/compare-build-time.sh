#!/usr/bin/env bash
# Prints the CPU time of a clean `cargo build --release` of COMMIT, and of the working tree.
set -euo pipefail
commit=${1:?usage: $0 COMMIT}
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/source"
git -C "$root" archive "$commit" | tar -x -C "$work/source"

# Builds the folder $1, and leaves its user, system and wall seconds in the file $2.
measure() {
  local TIMEFORMAT='%U %S %R' LC_ALL=C
  cd "$1"
  cargo fetch --locked
  # A compiler cache would make the build less than clean.
  { time RUSTC_WRAPPER='' cargo build --release --locked --target-dir "$work/target" 2>&3; } 3>&2 2>"$2"
  rm -rf "$work/target"
}
measure "$work/source" "$work/before"
measure "$root" "$work/after"

LC_ALL=C awk -v commit="$commit" '
  {
    cpu[NR] = $1 + $2
    printf "%-14s %4.0f CPU-seconds, %4.0f s on the clock\n", NR == 1 ? commit : "working tree", cpu[NR], $3
  }
  END { printf "The working tree takes %.0f%% of the CPU time.\n", 100 * cpu[2] / cpu[1] }
' "$work/before" "$work/after"
