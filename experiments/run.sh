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
    sweep tune "tune-$task/dams-$((++number))" 100 "$env" \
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
    local setting=("$env" agent.{kind=maml,first_order="$a",inner_objective="$b",inner_lr="$c",inner_gae_lambda="$d"})
    sweep tune "tune-$task/maml-$((++number))" 100 "${setting[@]}"
    sweep tune "tune-$task/maml-relu-$number" 100 "${setting[@]}" agent.activation=relu
  done <<'GRID'
false log-likelihood 0.1  1
false log-likelihood 0.1  0.9
false log-likelihood 0.03 0.9
false ratio          0.05 0.9
true  log-likelihood 0.1  0.9
true  log-likelihood 0.03 0.9
GRID
}

compare() {
  local shared=(0,1,2,3,4 "env.id=cheetah-$1-v1") tuned=()
  [[ $1 == dir ]] && tuned=(agent.maml.{inner_objective=ratio,inner_lr=0.05})
  for kind in dams maml; do
    sweep compare "compare-$1/$kind-tanh" "${shared[@]}" agent.kind=$kind
    sweep compare "compare-$1/$kind-relu" "${shared[@]}" agent.{kind=$kind,activation=relu} "${tuned[@]}"
  done
}

# It collects one batch in an iteration, so twice the iterations are the same environment steps.
oracle() {
  sweep compare "compare-$1/oracle" 0,1,2 "env.id=cheetah-$1-v1" agent.kind=multitask env.oracle=true iterations=400
}

# Seeds 11 to 15 were used in tuning the posterior, and 21 to 25 in tuning the `exploration` preset.
learned=11,12,13,14,15 fresh=21,22,23,24,25

# bounded SEED FOLDER CONFIG SEEDS [KEY=VALUE]...: DAMS on SEEDS, and the task-blind policy and the oracle on SEED.
bounded() {
  local seed=$1 folder=$2 config=$3 seeds=$4
  shift 4
  sweep "$config" "$folder/dams" "$seeds" "$@"
  sweep "$config" "$folder/blind" "$seed" agent.kind=multitask "$@"
  sweep "$config" "$folder/oracle" "$seed" agent.kind=multitask env.oracle=true "$@"
}

# default CONFIG SEEDS [KEY=VALUE]...
default() { bounded 21 "default/$1" "../configs/$1" "${@:2}"; }

# record CONFIG STEPS
record() {
  sweep "../configs/$1" "record/$1/dams" 21,22,23 preset=locomotion "env_steps=$2" agent.dams.context=learned
}

# robot NAME CONFIG [KEY=VALUE]...: three seeds of DAMS and of each baseline.
robot() {
  local name=$1 config=$2 seeds=21,22,23
  shift 2
  sweep "$config" "robots/$name/dams" "$seeds" "$@"
  sweep "$config" "robots/$name/rl2" "$seeds" agent.kind=rl2 "$@"
  sweep "$config" "robots/$name/blind" "$seeds" agent.kind=multitask "$@"
  sweep "$config" "robots/$name/oracle" "$seeds" agent.kind=multitask env.oracle=true "$@"
}

# gap NAME [KEY=VALUE]...: the task-blind cheetah and the oracle, with other changes than reversed motors.
gap() {
  local shared=(21 agent.kind=multitask 'env.task.each_motor_scale={choice=[1]}' "${@:2}")
  sweep ../configs/cheetah-reversed "robots/$1/blind" "${shared[@]}"
  sweep ../configs/cheetah-reversed "robots/$1/oracle" "${shared[@]}" env.oracle=true
}

# seeds NAME CONFIG [KEY=VALUE]...
seeds() { bounded 31 "seeds/$1" "$2" "$(seq -s, 31 50)" "${@:3}"; }

# methods CONFIG SEEDS [KEY=VALUE]...
methods() {
  for kind in bruno rl2 varibad; do sweep "../configs/$1" "methods/$1/$kind" "$2" agent.kind="$kind" "${@:3}"; done
}

ablate() {
  local name settings
  while read -r name settings; do
    read -ra settings <<<"$settings"
    sweep compare "ablate-$1/$name" 0,1,2 "env.id=cheetah-$1-v1" "iterations=$2" "${settings[@]/#/agent.dams.}"
  done <<'VARIANTS'
no-adapter     score_step=0 repulsion=0
affine         sampler=affine
one-particle   max_particles=1
with-elbo      elbo_weight=1e-5 weight_noise=true
no-product     product_weight=0
no-return      product_weight=0 return_weight=0
no-learned-map learned_step=0
VARIANTS
}

case $stage in
  default)
    for config in cheetah-{dir,vel}-oneshot; do default "$config" $fresh env.engine=simd; done
    default ant-dir-varibad $fresh
    default walker-params-pearl $learned
    default ant-goal-pearl 22,23,24,25,26
    for config in ant-dir-{pearl,maml} ant-vel-maml hopper-params-pearl humanoid-dir-pearl; do default "$config" 21; done
    for config in sparse-point two-signs gridworld bandit; do default $config 26,27,28,29,30; done
    ;;
  record)
    for config in cheetah-{dir,vel}-oneshot; do
      sweep "../configs/$config" "record/$config/learned" $learned env.engine=simd agent.dams.context=learned
    done
    sweep ../configs/cheetah-dir-record record/cheetah-dir-record/dams 12,13,14
    sweep ../configs/cheetah-vel-record record/cheetah-vel-record/dams 22,23,24
    record ant-dir-varibad 12000000 && record humanoid-dir-pearl 30000000
    ;;
  seeds)
    seeds velocity ../configs/cheetah-vel-oneshot env.engine=simd env_steps=1000000
    seeds navigation navigation-oneshot
    seeds pogo ../examples/robot/pogo-oneshot env_steps=500000
    seeds pendulum ../examples/python/pendulum env_steps=500000
    ;;
  meta-world) for task in reach push; do for kind in dams multitask; do
    sweep ../examples/python/metaworld "meta-world/$task/$kind" 0,1,2 env.kwargs.env_name=$task-v3 agent.kind=$kind
  done; done ;;
  methods)
    for task in dir vel; do methods cheetah-$task-oneshot 21 env.engine=simd env_steps=5000000; done
    for config in sparse-point gridworld bandit; do methods $config 21; done
    ;;
  flow) for config in sparse-point two-signs; do
    sweep ../configs/$config flow/$config/affine 26,27,28,29,30 agent.dams.sampler=affine
  done ;;
  robots)
    robot steady ../configs/cheetah-reversed
    robot changing ../configs/cheetah-reversed env.task_changes=0.005
    gap dead 'env.task.one_motor_scale={choice=[0]}'
    gap smooth env.task.{mass,friction}_scale='{uniform=[0.5,1.5]}'
    robot go1 ../examples/robot/go1 "env.robot=${GO1:?expected the path of the flat scene of the Go1}"
    ;;
  reproduce)
    sweep reproduce-navigation reproduce-navigation 0,1,2
    sweep reproduce-dir reproduce-dir 0,1,2,3,4,5,6,7,8,9
    sweep reproduce-vel reproduce-vel 0,1,2,3,4,5,6,7,8,9
    ;;
  converged) sweep reproduce-dir converged-dir 0,1,2 trpo.cg_steps=50 ;;
  bruno)
    sweep compare bruno-dir 0,1,2 agent.kind=bruno
    sweep compare bruno-vel 0,1,2 env.id=cheetah-vel-v1 agent.{kind=bruno,bruno.step_decay=0.85}
    ;;
  tune) for task in vel dir; do tune $task; done ;;
  compare) for task in dir vel; do compare $task && oracle $task; done ;;
  ablate) ablate vel 120 && ablate dir 60 ;;
  fisher) for fraction in 1 0.2; do
    sweep ../configs/cheetah-dir-gym "fisher/$fraction" 0,1,2 env.engine=simd agent.kind=maml iterations=60 \
      trpo.fisher_fraction=$fraction
  done ;;
  *) echo "unknown stage: $stage" >&2 && exit 2 ;;
esac
