#!/usr/bin/env bash
# Builds the libraries for 64-bit Arm, and runs their tests of the kernels and the engines under QEMU.
# Needs micromamba, and Debian's qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross.
set -euo pipefail
cd "$(dirname "$0")/.."
target=aarch64-unknown-linux-gnu prefix=$PWD/target/arm/toolchain

if [[ ! -x $prefix/bin/cargo ]]; then
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge rust=1.94 "rust-std-$target=1.94"
fi
export PATH=$prefix/bin:$PATH CARGO_TARGET_DIR=target/arm
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"

# That toolchain, the latest with this target, is a release behind ours. Tests that learn would take hours.
cargo test --locked --release --target "$target" --ignore-rust-version --no-fail-fast \
  --package=quickpaw-{nn,envs,bayes,agents} --lib -- \
  engine:: simd:: optimizer:: tape:: layers:: kronecker:: marginal:: tests::backends:: "$@"
