#!/usr/bin/env bash
# Trains the runs behind docs/results.md into runs/results: `experiments/run.sh STAGE [SWEEP FLAGS]`.
# A stage that was cut short goes on when it is called again. Needs `quickpaw` on the PATH.
set -euo pipefail
here=$(dirname "$0") stage=${1:?expected a stage}
shift
flags=("$@")

# sweep CONFIG FOLDER SEEDS [KEY=VALUE]...
sweep() {
  local config=$1 folder=$2 seeds=$3
  shift 3
  quickpaw sweep "$here/$config.toml" --out "runs/results/$folder" --seeds "$seeds" "${@/#/--set=}" "${flags[@]}"
}

tune() {
  local task=$1 env=env.id=cheetah-$1-v1 number=0 a b c d e
  while read -r a b c d e; do
    sweep tune "tune-$task/dams-$((++number))" 100 "$env" agent.dams.{elbo_weight=0,weight_noise=false} \
      agent.dams.{particle_std="$a",score_step="$b",learned_step="$c",return_weight="$d",product_weight="$e"}
  done <<'GRID'
0.1  0.1  0.1 0 0
0.02 0.1  0.3 0 0
0.02 0.03 0.2 2 0
0.02 0.03 0.2 4 0
0.02 0.03 0.2 4 0.5
0.02 0.1  0.2 2 1
GRID
  number=0
  while read -r a b c d; do
    sweep tune "tune-$task/maml-$((++number))" 100 "$env" \
      agent.{kind=maml,first_order="$a",inner_objective="$b",inner_lr="$c",inner_gae_lambda="$d"}
  done <<'GRID'
false log-likelihood 0.1  1
false log-likelihood 0.1  0.9
false log-likelihood 0.03 0.9
false ratio          0.05 0.9
true  log-likelihood 0.1  0.9
true  log-likelihood 0.03 0.9
GRID
}

case $stage in
  reproduce) for task in dir navigation vel; do sweep "reproduce-$task" "reproduce-$task" 0,1,2; done ;;
  tune) for task in vel dir; do tune $task; done ;;
  *) echo "unknown stage: $stage" >&2 && exit 2 ;;
esac
