#!/usr/bin/env bash
# The slow checks before a release: the crates package, and what cargo or pip installs needs no checkout.
# Needs micromamba.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}

(cd "$root" && cargo package --workspace --exclude quickpaw-python --locked)
cargo install --locked --root "$work/from-path" --path "$root"
# Or cargo would take the build from the path for the one from git.
clean() { (cd "$root" && cargo clean --release --package quickpaw --package=quickpaw-{agents,bayes,envs,nn,python}); }
clean
cargo install --locked --root "$work/from-git" --git "file://$root" quickpaw
for origin in pip-git wheel; do
  python3 -m venv "$work/from-$origin"
done
"$work/from-pip-git/bin/pip" install "git+file://$root"
clean
"$work/from-wheel/bin/pip" install 'maturin[zig]'
(cd "$root" && PATH=$work/from-wheel/bin:$PATH maturin build --release --zig --compatibility manylinux_2_28 --out "$work/wheels")
"$work/from-wheel/bin/pip" install "$work"/wheels/*.whl
for origin in path git pip-git wheel; do
  mkdir "$work/$origin"
  cd "$work/$origin"
  "$work/from-$origin/bin/quickpaw" train quickstart --set iterations=2
  "$work/from-$origin/bin/quickpaw" render runs/quickstart --out policy.gif
done
for origin in pip-git wheel; do
  "$work/from-$origin/bin/python" -c \
    'import quickpaw; quickpaw.train("cheetah-vel-oneshot", set={"env_steps": 10**4}).evaluate(tasks=2)'
done

# The wheel loads on glibc 2.28: conda-forge has that one's loader, and a Python that it can run.
old=$work/old
micromamba create --yes --quiet --prefix "$old" --channel conda-forge python=3.11 pip libstdcxx sysroot_linux-64=2.28
"$old/bin/python" -m pip install --quiet "$work"/wheels/*.whl
glibc=$old/x86_64-conda-linux-gnu/sysroot/lib64
"$glibc/ld-linux-x86-64.so.2" --library-path "$glibc:$old/lib" "$old/bin/python3.11" -c '
import os, quickpaw
assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.28"
quickpaw.train("cheetah-vel-oneshot", set={"env_steps": 10**4})'
