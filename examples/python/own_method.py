"""A method of your own, in PyTorch, in a table beside DAMS: a recurrent policy that REINFORCE trains.

python examples/python/own_method.py [STEPS]
"""

import subprocess
import sys
from typing import Any

import quickpaw
import torch

CONFIG = "cheetah-vel-oneshot"
TASKS = 32
MEMORY = 32
DISCOUNT = 0.9
PIECE = 50


class Network(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, observation_size: int, action_size: int) -> None:
        super().__init__()
        self.cell = torch.nn.GRUCell(observation_size + 1, MEMORY)
        self.head = torch.nn.Linear(MEMORY, action_size)


class Agent:
    """The network in several tasks at once, with the methods of a `quickpaw.Trial`."""

    def __init__(self, network: Network, seeds: list[int]) -> None:
        self.network = network
        self.generator = torch.Generator().manual_seed(seeds[0])
        self.adapted = torch.zeros(len(seeds), MEMORY)
        self.memory = self.adapted
        self.last_memory = self.adapted
        self.reward = torch.zeros(len(seeds), 1)

    def act(self, observations: Any, mean: bool = False) -> Any:
        inputs = torch.cat([torch.as_tensor(observations) / 3, self.reward], 1)
        self.memory = self.network.cell(inputs, self.memory)
        policy = torch.distributions.Normal(self.network.head(self.memory), 0.3)
        noise = torch.randn(policy.mean.shape, generator=self.generator)
        actions = (policy.mean + (0 if mean else policy.stddev * noise)).detach()
        self.log_likelihoods = policy.log_prob(actions).sum(1)
        return actions.numpy()

    def observe(self, observations: Any, actions: Any, rewards: Any, following: Any, done: Any) -> None:
        self.reward = torch.tensor(rewards, dtype=torch.float32)[:, None]
        if done.all():
            # Each episode starts from the last `adapt`.
            self.last_memory = self.memory.detach()
            self.memory = self.adapted
            self.reward = torch.zeros_like(self.reward)

    def adapt(self) -> None:
        self.memory = self.adapted = self.last_memory


def episode(agent: Agent, envs: quickpaw.VectorEnv, optimizer: torch.optim.Optimizer) -> float:
    """Runs one in each task, with a step of REINFORCE after each piece of it. Returns the mean return."""
    observations, _ = envs.reset()
    total = 0.0
    for _ in range(envs.horizon // PIECE):
        steps = []
        for _ in range(PIECE):
            actions = agent.act(observations)
            following, rewards, terminated, truncated, _ = envs.step(actions)
            agent.observe(observations, actions, rewards, following, terminated | truncated)
            steps.append((agent.log_likelihoods, torch.tensor(rewards, dtype=torch.float32)))
            observations = following
            total += rewards.mean()
        returns = torch.zeros(TASKS)
        loss = torch.zeros(())
        # A task's mean reward is its baseline.
        usual = torch.stack([rewards for _, rewards in steps]).mean(0)
        for log_likelihoods, rewards in reversed(steps):
            returns = rewards - usual + DISCOUNT * returns
            loss = loss - (log_likelihoods * (returns - returns.mean())).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        agent.memory = agent.memory.detach()
    return total


def train(seed: int, budget: int) -> None:
    torch.manual_seed(seed)
    envs = quickpaw.make_vec(CONFIG, TASKS)
    envs.reset(seed=seed)
    network = Network(envs.reset()[0].shape[1], envs.action_space.sample().shape[1])
    optimizer = torch.optim.Adam(network.parameters(), 0.005)
    with quickpaw.record(CONFIG, out=f"sweeps/own/mine-{seed}", name="Mine", seed=seed) as run:
        batch = 2 * TASKS * envs.horizon
        for steps in range(batch, budget + batch, batch):
            envs.set_task(envs.sample_tasks(TASKS))
            agent = Agent(network, [seed + steps] * TASKS)
            before = episode(agent, envs, optimizer)
            agent.adapt()
            after = episode(agent, envs, optimizer)
            run.log(env_steps=steps, return_pre=before, return_post=after)
        with torch.no_grad():
            run.evaluate(lambda seeds: Agent(network, seeds), batched=True, steps=1)


if __name__ == "__main__":
    torch.set_num_threads(1)
    budget = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    for seed in range(3):
        train(seed, budget)
        quickpaw.train(CONFIG, out=f"sweeps/own/dams-{seed}", seed=seed, set={"env_steps": budget})
    table = ["eval", "sweeps/own", "--steps", "1", "--table", "sweeps/own/table.md"]
    subprocess.run([sys.executable, "-m", "quickpaw", *table], check=True)
