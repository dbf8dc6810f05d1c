"""CARL's contexts as tasks."""

import quickpaw
from carl.envs.gymnasium.classic_control.carl_pendulum import CARLPendulum


def test_each_context_is_a_task_whether_it_is_shown_or_hidden(tmp_path):
    for shown in [["g"], []]:

        def make(shown=shown):
            return CARLPendulum(
                contexts={"moon": {"g": 1.6}, "earth": {"g": 9.8}}, obs_context_features=shown
            )

        settings = {"iterations": 1, "env.horizon": 5}
        run = quickpaw.train(env=make, out=tmp_path / str(len(shown)), set=settings, progress=False)
        assert sorted(one["task"]["index"] for one in run.evaluate(tasks=4, steps=0)["per_task"]) == [
            0,
            0,
            1,
            1,
        ]

    env = quickpaw.make(tmp_path / "1/config.toml")
    env.set_task({"index": 1})
    assert all(abs(env.reset()[0][0] - 9.8) < 1e-6 for _ in range(3))
