"""Second-order MAML with TRPO on `cheetah-dir-gym-v1`, written directly on PyTorch and MuJoCo.

It runs on one thread, and prints a JSON line for each iteration with the CPU time of its two halves.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from itertools import pairwise
from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

TASKS = 40
EPISODES = 20
HORIZON = 100
SUBSTEPS = 5
WIDTHS = (20, 64, 64, 6)
INNER_RATE = 0.1
DISCOUNT = 0.99
MAX_KL = 0.01
CG_STEPS = 10
DAMPING = 1e-5
# The log-deviations, then each layer's weights and biases.
SHAPES = [(WIDTHS[-1],)] + [shape for a, b in pairwise(WIDTHS) for shape in ((b, a), (b,))]


@dataclass
class Steps:
    """One task's episodes, as rows."""

    observations: Tensor
    actions: Tensor
    advantages: Tensor
    mean_return: float


@dataclass
class Gaussians:
    means: Tensor
    log_stds: Tensor

    def log_likelihoods(self, actions: Tensor) -> Tensor:
        """Up to a constant."""
        return -(((actions - self.means) / self.log_stds.exp()).square() / 2 + self.log_stds).sum(1)

    def mean_kl(self, to: "Gaussians") -> Tensor:
        squares = ((2 * self.log_stds).exp() + (self.means - to.means).square()) / (2 * to.log_stds).exp()
        return (to.log_stds - self.log_stds + (squares - 1) / 2).sum(1).mean()


def first_weights() -> Tensor:
    blocks = [torch.zeros(shape) for shape in SHAPES]
    for weights in blocks[1::2]:
        torch.nn.init.xavier_uniform_(weights)
    return torch.cat([block.flatten() for block in blocks])


def act(weights: Tensor, x: Tensor) -> Gaussians:
    parts = weights.split([int(np.prod(shape)) for shape in SHAPES])
    log_stds, *layers = (part.view(shape) for part, shape in zip(parts, SHAPES, strict=True))
    for at in range(0, len(layers), 2):
        x = torch.nn.functional.linear(x.tanh() if at else x, layers[at], layers[at + 1])
    return Gaussians(x, log_stds)


def standardised_advantages(observations: Any, rewards: Any) -> Any:
    """Returns less the linear baseline. Both arrays are by step and then by episode."""
    returns = rewards.copy()
    for step in reversed(range(HORIZON - 1)):
        returns[step] += DISCOUNT * returns[step + 1]
    seen = observations.reshape(HORIZON * EPISODES, -1).clip(-10, 10)
    clock = np.arange(HORIZON).repeat(EPISODES)[:, None] / 100
    features = np.hstack([seen, seen**2, clock ** np.arange(4)])
    gram = features.T @ features + 1e-5 * np.eye(features.shape[1])
    errors = returns.ravel() - features @ np.linalg.solve(gram, features.T @ returns.ravel())
    return (errors - errors.mean()) / (errors.std() + 1e-8)


class Herd:
    """A cheetah for each episode of a task, so that the policy acts for all at once."""

    def __init__(self) -> None:
        path = files("gymnasium") / "envs/mujoco/assets/half_cheetah.xml"
        self.model = mujoco.MjModel.from_xml_path(str(path))
        self.worlds = [mujoco.MjData(self.model) for _ in range(EPISODES)]
        self.rng = np.random.default_rng(0)

    def run(self, weights: Tensor, direction: float) -> Steps:
        model = self.model
        for world in self.worlds:
            mujoco.mj_resetData(model, world)
            world.qpos += self.rng.uniform(-0.1, 0.1, model.nq)
            world.qvel += self.rng.normal(0, 0.1, model.nv)
            mujoco.mj_kinematics(model, world)
        # Views into MuJoCo's memory, which are slow to make at each step.
        views = [(world.qpos, world.qvel, world.xpos[1], world.ctrl) for world in self.worlds]
        states = np.empty((HORIZON + 1, EPISODES, 1 + WIDTHS[0]))
        actions = torch.empty(HORIZON, EPISODES, model.nu)
        for step in range(HORIZON + 1):
            for row, view in zip(states[step], views, strict=True):
                np.concatenate(view[:3], out=row)
            if step == HORIZON:
                break
            policy = act(weights, torch.tensor(states[step, :, 1:], dtype=torch.float32))
            actions[step] = policy.means + policy.log_stds.exp() * torch.randn_like(policy.means)
            controls = actions[step].numpy().clip(-10, 10) / 10
            for world, view, control in zip(self.worlds, views, controls, strict=True):
                view[3][:] = control
                mujoco.mj_step(model, world, SUBSTEPS)
        speeds = np.diff(states[:, :, 0], axis=0) / (SUBSTEPS * model.opt.timestep)
        rewards = direction * speeds - 0.05 * ((actions.numpy().clip(-10, 10) / 10) ** 2).sum(2)
        observations = states[:-1, :, 1:]
        return Steps(
            torch.tensor(observations, dtype=torch.float32).flatten(0, 1),
            actions.flatten(0, 1),
            torch.tensor(standardised_advantages(observations, rewards), dtype=torch.float32),
            float(rewards.sum(0).mean()),
        )


def adapted(weights: Tensor, steps: Steps, is_differentiable: bool) -> Tensor:
    gain = (act(weights, steps.observations).log_likelihoods(steps.actions) * steps.advantages).mean()
    return weights + INNER_RATE * torch.autograd.grad(gain, weights, create_graph=is_differentiable)[0]


def conjugate_gradient(product: Callable[[Tensor], Tensor], target: Tensor) -> Tensor:
    solution = torch.zeros_like(target)
    residual = target.clone()
    direction = target.clone()
    for _ in range(CG_STEPS):
        image = product(direction)
        before = residual.dot(residual)
        length = before / direction.dot(image)
        solution += length * direction
        residual -= length * image
        direction = residual + residual.dot(residual) / before * direction
    return solution


def trpo_step(weights: Tensor, before: list[Steps], after: list[Steps]) -> Tensor:
    def policies(at: Tensor, is_differentiable: bool) -> list[Gaussians]:
        pairs = zip(before, after, strict=True)
        return [act(adapted(at, first, is_differentiable), second.observations) for first, second in pairs]

    def score(new: list[Gaussians]) -> Tensor:
        """The surrogate and the KL, as means over tasks."""
        rows = []
        for fixed, moved, steps in zip(old, new, after, strict=True):
            ratios = (moved.log_likelihoods(steps.actions) - fixed.log_likelihoods(steps.actions)).exp()
            rows.append(torch.stack([(ratios * steps.advantages).mean(), fixed.mean_kl(moved)]))
        return torch.stack(rows).mean(0)

    current = policies(weights, True)
    old = [Gaussians(policy.means.detach(), policy.log_stds.detach()) for policy in current]
    surrogate, kl = score(current)
    gradient = torch.autograd.grad(surrogate, weights, retain_graph=True)[0]
    kl_gradient = torch.autograd.grad(kl, weights, create_graph=True)[0]

    def fisher_product(vector: Tensor) -> Tensor:
        return torch.autograd.grad(kl_gradient, weights, vector, retain_graph=True)[0] + DAMPING * vector

    step = conjugate_gradient(fisher_product, gradient)
    step *= (2 * MAX_KL / step.dot(gradient)).sqrt()
    for backtracks in range(15):
        trial = (weights.detach() + 0.8**backtracks * step).requires_grad_()
        gained, moved = score(policies(trial, False))
        if gained > surrogate and moved <= MAX_KL:
            return trial
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=2)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    herd = Herd()
    weights = first_weights().requires_grad_()
    for _ in range(parser.parse_args().iterations):
        start = time.process_time()
        before = []
        after = []
        for direction in herd.rng.choice([-1.0, 1.0], TASKS):
            before.append(herd.run(weights.detach(), direction))
            after.append(herd.run(adapted(weights, before[-1], False).detach(), direction))
        sampled = time.process_time()
        weights = trpo_step(weights, before, after)
        row = {"sample_cpu_s": sampled - start, "update_cpu_s": time.process_time() - sampled}
        row["return_post"] = sum(steps.mean_return for steps in after) / TASKS
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
