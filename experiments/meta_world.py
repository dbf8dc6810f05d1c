"""Prints the success rate that Meta-World's own `metalearning_evaluation` gives a run of ML1, on its test goals.

python experiments/meta_world.py RUN [--envs 10] [--adapt-episodes 10] [--episodes 3]
"""

import argparse
from typing import Any

import metaworld
import numpy as np
import quickpaw
from metaworld.evaluation import metalearning_evaluation

GOALS = 50
OBSERVATION_SIZE = 39


class Agent:
    """A trial for each environment. Scored episodes tell an agent its rewards only through its observations, which
    end with the last action, the last reward and a flag."""

    def __init__(self, run: quickpaw.Run, count: int) -> None:
        self.run = run
        self.count = count

    def init(self) -> None:
        self.trials = [self.run.start(seed) for seed in range(self.count)]
        self.last: list[Any] = [None] * self.count

    def eval_action(self, rows: Any) -> Any:
        for index, (trial, row) in enumerate(zip(self.trials, rows, strict=True)):
            observation = row[:OBSERVATION_SIZE]
            if self.last[index] is not None:
                before, action = self.last[index]
                trial.observe(before, action, row[-2], observation, False)
            self.last[index] = (observation, trial.act(observation, mean=True))
        return np.array([action for _, action in self.last])

    def adapt_action(self, rows: Any) -> tuple[Any, dict[str, Any]]:
        return self.eval_action(rows), {}

    def step(self, timestep: Any) -> None:
        self.reset(timestep.truncated, timestep.reward)

    def reset(self, has_ended: Any, rewards: Any = None) -> None:
        for index in np.flatnonzero(has_ended):
            if self.last[index] is not None:
                # The environment has been reset already, and the episode's last observation is lost.
                observation, action = self.last[index]
                reward = 0 if rewards is None else rewards[index]
                self.trials[index].observe(observation, action, reward, observation, True)
            self.last[index] = None

    def adapt(self) -> None:
        for trial in self.trials:
            trial.adapt()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--envs", type=int, default=1)
    parser.add_argument("--adapt-episodes", type=int, default=10)
    parser.add_argument("--episodes", type=int, default=3)
    options = parser.parse_args()
    run = quickpaw.load(options.run)
    envs = metaworld.make_ml_envs(
        run.config["env"]["kwargs"]["env_name"],
        seed=run.config["env"]["kwargs"]["seed"],
        meta_batch_size=options.envs,
        split="test",
        task_select="pseudorandom",
        recurrent_info_in_obs=True,
        normalize_reward_in_recurrent_info=False,
    )
    agent = Agent(run, options.envs)
    rounds = GOALS // options.envs
    print(metalearning_evaluation(agent, envs, rounds, 1, options.adapt_episodes, options.episodes)[0])


if __name__ == "__main__":
    main()
