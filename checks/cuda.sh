#!/usr/bin/env bash
# Lints and builds the CUDA feature with the real nvcc. Run it under scripts/with-cuda.sh. With a GPU it
# then runs every GPU check, and without one it sees that the program says so, and runs on an emulated one.
set -euo pipefail
cargo clippy --locked --release --features cuda -- -D warnings
cargo build --locked --release --features cuda

if [[ -e /dev/nvidiactl ]]; then
  exec scripts/check-gpu.sh target/release/quickpaw
fi
# NVIDIA's stub of the driver loads, and finds no GPU.
driver=$(mktemp -d)
trap 'rm -r "$driver"' EXIT
ln -s "$CUDA_ROOT/lib/stubs/libcuda.so" "$driver/libcuda.so.1"
export LD_LIBRARY_PATH=$driver:$LD_LIBRARY_PATH
status=0
message=$(target/release/quickpaw train navigation --device cuda --out "$driver/run" 2>&1) || status=$?
echo "$message"
[[ $status == 2 && $message == *"cannot open a GPU"* && ! -e $driver/run ]]

emulator=../shared/tools/emulated-gpu/with-emulated-gpu
if [[ ! -x $emulator ]]; then
  echo "SKIPPED the emulated GPU: needs $emulator, which is not part of this repository"
  exit
fi
# The emulator aborts if a thread calls the driver while the process exits.
emulated() { EMULATED_GPU_SLOW_EXIT=1 "$emulator" target/release/quickpaw "$@"; }
EMULATED_GPU_SLOW_EXIT=1 "$emulator" scripts/check-gpu.sh target/release/quickpaw --tiny

status=0
message=$(EMULATED_GPU_BYTES=2e6 emulated bayes sine --device cuda --out "$driver/sine" 2>&1) || status=$?
echo "$message"
[[ $status == 1 && $message == "error: the GPU ran out of memory"* ]]
