#!/usr/bin/env bash
# Checks that the program compiles for Windows and macOS. Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
targets=(x86_64-pc-windows-msvc aarch64-apple-darwin) version=1.96 prefix=$PWD/target/systems/toolchain

if [[ ! -x $prefix/bin/cargo ]]; then
  packages=("${targets[@]/#/rust-std-}")
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "rust=$version" "${packages[@]/%/=$version}"
fi
PATH=$prefix/bin:$PATH cargo check --locked --target-dir target/systems "${targets[@]/#/--target=}"
