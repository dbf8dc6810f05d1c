#!/usr/bin/env bash
# Checks and benchmarks a binary that was built with `--features cuda`, on a machine with a GPU and no network:
#
#   scripts/check-gpu.sh path/to/quickpaw
#
# It needs the driver, and cuBLAS and NVRTC of CUDA 13, which it also finds in PyTorch's wheels. Its steps' limits add
# up to under nine minutes. A step that fails stops no other. With `--tiny`, which is for an emulated GPU, each case is
# shrunk to almost nothing.
set -uo pipefail
quickpaw=${1:?expected the path of quickpaw}
size=()
[[ ${2:-} == --tiny ]] && size=(--set={batch.tasks=2,batch.episodes=2,env.horizon=10,'agent.hidden=[16,16]'})
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
wheels=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia/cu13/lib
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$wheels:/usr/local/cuda/lib64:/usr/local/nvidia/lib64

failures=()
# step SECONDS COMMAND...
step() {
  printf '\n$ %s\n' "${*:2}"
  timeout "$@" || failures+=("status $?: ${*:2}")
}
bench() { step 35 "$quickpaw" bench "$@" "${size[@]}" --engine simd --device cuda --threads "$(nproc)"; }

# The first iteration's gradient is taken on the same episodes, and at sizes that check-device never makes.
same_gradient() {
  paste -d, "$scratch"/{cpu,cuda}/progress.csv | awk -F, '
    NR == 1 { for (at = 1; at <= NF / 2; at++) if ($at == "gradient_norm") own = at }
    NR == 2 { ratio = $own / $(own + NF / 2); print "The ratio of the two gradient norms is", ratio }
    END { exit !(ratio > 0.99 && ratio < 1.01) }'
}

command -v nvidia-smi >/dev/null && nvidia-smi --query-gpu=name,driver_version,compute_cap --format=csv
"$quickpaw" --version || exit
step 150 "$quickpaw" check-device
for device in cpu cuda; do
  step 30 "$quickpaw" train cheetah-dir --engine simd --set={agent.kind=maml,iterations=1} "${size[@]}" \
    --device $device --out "$scratch/$device"
done
same_gradient || failures+=("the gradient differs from the CPU's")

bench cheetah-dir --set agent.kind=maml
bench cheetah-dir
bench cheetah-vel-oneshot
bench cheetah-vel-oneshot --set agent.kind=rl2
bench cheetah-vel-sac --set agent.dams.warm_up=1 --set sac.update_ratio=0.01
[[ ${size[*]} ]] && size+=(--set={'sac.hidden=[16,16]',sac.transitions=8,agent.pearl.width=8})
bench pearl-reference --set sac.update_ratio=0.005

if command -v compute-sanitizer >/dev/null; then
  for tool in memcheck racecheck synccheck; do
    step 35 compute-sanitizer --tool $tool --error-exitcode 1 "$quickpaw" train navigation --device cuda \
      --set={agent.kind=maml,iterations=1,batch.tasks=3,batch.episodes=3,env.horizon=7} --out "$scratch/$tool"
  done
else
  echo "SKIPPED the checks of memory, races and barriers: they need compute-sanitizer"
fi

if ((${#failures[@]})); then
  printf 'FAILED: %s\n' "${failures[@]}"
  exit 1
fi
echo "All steps passed."
