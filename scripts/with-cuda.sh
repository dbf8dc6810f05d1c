#!/usr/bin/env bash
# Runs a command with a CUDA toolkit from conda-forge, on a machine that need not have a GPU:
#
#   scripts/with-cuda.sh cargo build --release --features cuda
#
# The toolkit goes to $CUDA_PREFIX, by default target/cuda. Kernels are built for $CUDA_ARCH, by
# default 7.5, and then run on that and every later GPU. Needs micromamba.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
prefix=${CUDA_PREFIX:-$root/target/cuda}

if [[ ! -x $prefix/bin/nvcc ]]; then
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge cuda-version=13.0 \
    cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev cuda-nvrtc-dev libcublas-dev libcurand-dev cuda-driver-dev
fi

# dfdx's build script asks nvidia-smi which architecture to build for.
mkdir -p "$prefix/stand-in"
printf '#!/bin/sh\necho compute_cap\necho "${CUDA_ARCH:-7.5}"\n' >"$prefix/stand-in/nvidia-smi"
chmod +x "$prefix/stand-in/nvidia-smi"

# It builds again only if this variable changes.
arch=${CUDA_ARCH:-7.5}
export CUDA_COMPUTE_CAP=${arch/./}
cp "$root/scripts/cuda-half.h" "$prefix/stand-in"
export NVCC_PREPEND_FLAGS="-include \"$prefix/stand-in/cuda-half.h\" ${NVCC_PREPEND_FLAGS:-}"
export CUDA_ROOT=$prefix/targets/x86_64-linux
export PATH=$prefix/stand-in:$PATH:$prefix/bin
export LIBRARY_PATH=$CUDA_ROOT/lib:$CUDA_ROOT/lib/stubs${LIBRARY_PATH:+:$LIBRARY_PATH}
export LD_LIBRARY_PATH=$CUDA_ROOT/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
exec "$@"
