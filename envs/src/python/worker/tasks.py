"""The conventions by which environments offer their tasks, each as a way to draw one and to set one."""

from __future__ import annotations

import copy
import random
from collections.abc import Callable, Sequence
from typing import Any

from .wrappers import Unfit, accepts, attribute, layers

ADVICE = """To give it tasks, add this method to it or to a wrapper:
    def sample_tasks(self, count):
        return [...]  # `count` of what `set_task` takes, drawn with `numpy.random`"""


class Tasks:
    """The base of the conventions."""

    # Whether a task is no more than a seed of `reset`.
    are_seeds = False
    # Whether `draw` leaves the environment in the task that it returns.
    draw_sets = False

    def draw(self, env: Any) -> Any:
        """A task, from the generators as they stand."""

    def set(self, env: Any, task: Any) -> None:
        """Puts the environment into `task`, from its next reset on."""


class Seeded(Tasks):
    """That of an environment which offers none. amago's and popgym's draw their task in `reset`."""

    are_seeds = True


class Contextual(Tasks):
    """CARL's: `contexts`, of which a `context_selector` takes one at each reset."""

    def draw(self, env: Any) -> Any:
        return {"index": random.randrange(len(attribute(env, "contexts")))}

    def set(self, env: Any, task: Any) -> None:
        contexts = list(attribute(env, "contexts").values())
        index = task["index"]
        if index not in range(len(contexts)):
            raise Unfit(f"`index` is {index}: expected a whole number below {len(contexts)}")
        # A subclass of its selector overrides this method, and `reset` applies a context that has changed.
        attribute(env, "context_selector")._select = lambda: (contexts[index], index)


class Sampled(Tasks):
    """MAML's: `sample_tasks(n)` or `sample_task()`, and `set_task(task)`."""

    def draw(self, env: Any) -> Any:
        sample = attribute(env, "sample_tasks")
        if sample is None:
            return attribute(env, "sample_task")()
        for task in sample(1):
            return task
        raise Unfit("`sample_tasks(1)` returned no task")

    def set(self, env: Any, task: Any) -> None:
        attribute(env, "set_task", "reset_task")(task)


class Indexed(Tasks):
    """PEARL's: `get_all_task_idx()` and `reset_task(index)`."""

    def draw(self, env: Any) -> Any:
        return {"index": int(random.choice(list(attribute(env, "get_all_task_idx")())))}

    def set(self, env: Any, task: Any) -> None:
        attribute(env, "reset_task", "set_task")(task["index"])


class Listed(Tasks):
    """Meta-World's: a list of tasks, and `set_task(task)`."""

    def __init__(self, tasks: Sequence[Any]) -> None:
        self.tasks = list(tasks)

    def draw(self, env: Any) -> Any:
        return {"index": random.randrange(len(self.tasks))}

    def set(self, env: Any, task: Any) -> None:
        if task["index"] not in range(len(self.tasks)):
            raise Unfit(f"`index` is {task['index']}: expected a whole number below {len(self.tasks)}")
        # Its wrappers would draw another task at every reset.
        toggle = attribute(env, "toggle_sample_tasks_on_reset")
        if toggle:
            toggle(False)
        attribute(env, "set_task")(copy.deepcopy(self.tasks[task["index"]]))


class Redrawn(Tasks):
    """VariBAD's: `reset_task(None)` draws a task and sets it, and `get_task()` tells it."""

    draw_sets = True

    def draw(self, env: Any) -> Any:
        reset_task = attribute(env, "reset_task")
        task = reset_task(None) if accepts(reset_task, None) else reset_task()
        get_task = attribute(env, "get_task")
        return get_task() if get_task else task

    def set(self, env: Any, task: Any) -> None:
        attribute(env, "set_task", "reset_task")(task)


class Overheard(Sampled):
    """`sample_tasks()` takes no count, and hands the task that it draws to `set_task` itself."""

    def draw(self, env: Any) -> Any:
        owner = [layer for layer in layers(env) if hasattr(layer, "set_task")][-1]
        set_task = owner.set_task
        heard = []

        def listen(task: Any) -> Any:
            heard.append(task)
            return set_task(task)

        owner.set_task = listen
        try:
            attribute(env, "sample_tasks")()
        finally:
            owner.set_task = set_task
        if not heard:
            raise Unfit(f"its `sample_tasks` takes no count, and does not call `set_task`. {ADVICE}")
        return heard[-1]


def tasks_of(env: Any, warn: Callable[[str], None]) -> Tasks:
    """The convention that `env` follows."""
    set_task = attribute(env, "set_task")
    reset_task = attribute(env, "reset_task")
    sample = attribute(env, "sample_tasks")
    indices = attribute(env, "get_all_task_idx")
    listed = attribute(env, "tasks")
    if not set_task and not reset_task:
        if sample or indices:
            raise Unfit("it can draw tasks, but has neither `set_task(task)` nor `reset_task(task)`")
        has_contexts = attribute(env, "context_selector") and len(attribute(env, "contexts") or ()) > 1
        return Contextual() if has_contexts else Seeded()
    if indices:
        return Indexed()
    if sample and accepts(sample, 1):
        return Sampled()
    if reset_task and (accepts(reset_task) or attribute(env, "get_task")):
        return Redrawn()
    if set_task and isinstance(listed, (list, tuple)) and listed:
        return Listed(listed)
    if set_task and sample:
        return Overheard()
    if not sample and attribute(env, "sample_task"):
        return Sampled()
    warn(f"the environment can be put in a task but cannot draw one, so that goes unused. {ADVICE}")
    return Seeded()
