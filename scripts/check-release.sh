#!/usr/bin/env bash
# The slow checks before a release: the crates package, and an installed quickpaw needs no checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}

(cd "$root" && cargo package --workspace --locked)
cargo install --locked --root "$work/from-path" --path "$root"
# Or cargo would take the build from the path for the one from git.
(cd "$root" && cargo clean --release --package quickpaw --package=quickpaw-{agents,bayes,envs,nn})
cargo install --locked --root "$work/from-git" --git "file://$root" quickpaw
for origin in path git; do
  mkdir "$work/$origin"
  cd "$work/$origin"
  "$work/from-$origin/bin/quickpaw" train quickstart --set iterations=2
  "$work/from-$origin/bin/quickpaw" render runs/quickstart --out policy.gif
done
