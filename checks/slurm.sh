#!/usr/bin/env bash
# `sweep --slurm` on a real cluster with two CPUs, whose partition is `all`. Needs `quickpaw` on the PATH.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
fail() { echo "FAILED: $*" >&2; exit 1; }
timeless() { cut -d, -f1,2,4- "$1/progress.csv"; cat "$1/checkpoint.safetensors"; }

cat >small.toml <<'TOML'
preset = "paper"
iterations = 400
env = { id = "cheetah-vel-v1", engine = "simd", horizon = 50 }
agent.hidden = [16, 16]
batch = { tasks = 8, episodes = 8 }
TOML
# A shell or sbatch that took any of this for code would make a file, or look in the wrong folder.
out="it's a \"sweep\" <%j> \$(touch made) \`touch made\`"
sweep() {
  quickpaw sweep small.toml --out "$out" --vary 'agent.hidden=[16, 16],[8, 8]' \
    --slurm --partition all --time 5 --cpus 1 "$@"
}

sweep --seeds 0,1 --sbatch=--hold
sweep --seeds 0,1
[[ $(squeue --noheader --array | wc -l) == 4 ]] || fail "expected four jobs after two submissions"
[[ $(squeue --noheader --format='%P %l %C' | sort -u) == "all 5:00 1" ]] || fail "options were not passed on"

job=$(squeue --noheader --format=%F | sort -u)
first="$out/agent.hidden=16+16_seed=0"
scontrol release "${job}_0"
until (($(wc -l <"$first/progress.csv") > 5)); do sleep 0.05; done
scontrol requeue "${job}_0"
until [[ $(squeue --noheader --jobs "${job}_0" --format=%T) == PENDING ]]; do sleep 0.2; done
(($(wc -l <"$first/progress.csv") < 401)) || fail "the job ended before it was requeued"
scontrol update JobId="${job}_0" StartTime=now
echo damaged >"$out/agent.hidden=8+8_seed=1/checkpoint.safetensors"
scontrol release "$job"

status=0
sweep --seeds 0,1 --wait 2>errors || status=$?
[[ $status == 1 ]] && grep "1 of 4 runs failed" errors || fail "expected one failed run: $(cat errors)"
[[ $(grep -c " on cheetah-vel-v1.*iterations" "$first/train.log") == 2 ]] || fail "the job did not start twice"
quickpaw train small.toml --out unbroken >/dev/null
cmp <(timeless "$first") <(timeless unbroken) || fail "the requeued run differs from an unbroken one"

sweep --seeds 0 --wait 2>&1 | grep "nothing to submit" || fail "finished runs were submitted again"
[[ -z $(find . -name made) ]] || fail "a folder's name was run as code"

# More runs than an array holds, throttled, in a folder whose name is not UTF-8.
size=$(scontrol show config | awk '$1 == "MaxArraySize" { print $3 }')
large=$'gr\xf6\xdfer'
sweep_large() {
  quickpaw sweep navigation --out "$large" --set iterations=1 --set 'agent={kind="maml",hidden=[2,2]}' \
    --set 'batch={tasks=1,episodes=2}' --slurm --throttle 1 "$@"
}
sweep_large --seeds "$(seq -s, 0 $((size + 1)))" --sbatch=--hold
sweep_large --seeds "$(seq -s, 0 $((size + 1)))" 2>&1 | grep "nothing to submit: $((size + 2)) in" ||
  fail "queued runs were not recognised"
mapfile -t arrays < <(squeue --noheader --format=%F | sort -nu)
[[ $(squeue --noheader --jobs "${arrays[1]}" --format='%K %E') == "0-1%1 afterany:${arrays[0]}"* ]] ||
  fail "the second array is not throttled, or does not wait for the first"
scancel "${arrays[0]}"
scontrol release "${arrays[1]}"
sweep_large --seeds "$size,$((size + 1))" --wait || fail "the runs of the second array did not finish"
[[ ! -e $large/seed=0/train.log ]] || fail "a job trained the wrong run"
echo "Slurm: passed"
