#!/usr/bin/env bash
# Lints and builds the CUDA feature with the real nvcc. Run it under scripts/with-cuda.sh. With a GPU it
# then runs every GPU check, and without one it sees that the program says so.
set -euo pipefail
cargo clippy --locked --release --features cuda -- -D warnings
cargo build --locked --release --features cuda

if [[ -e /dev/nvidiactl ]]; then
  exec target/release/quickpaw check-device
fi
# NVIDIA's stub of the driver loads, and finds no GPU.
driver=$(mktemp -d)
trap 'rm -r "$driver"' EXIT
ln -s "$CUDA_ROOT/lib/stubs/libcuda.so" "$driver/libcuda.so.1"
export LD_LIBRARY_PATH=$driver:$LD_LIBRARY_PATH
target/release/quickpaw check-device --device cpu
status=0
message=$(target/release/quickpaw train navigation --device cuda --out "$driver/run" 2>&1) || status=$?
echo "$message"
[[ $status == 2 && $message == *"cannot open a GPU"* && ! -e $driver/run ]]
