"""`import quickpaw`: training, evaluating and their errors."""

import json
import os
import pickle
import pty
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from unittest.mock import Mock

import pandas
import pytest
import quickpaw as qp
from conftest import ROOT

SMALL = {"batch.tasks": 4, "batch.episodes": 3, "agent.hidden": [8, 8], "env.horizon": 20, "iterations": 4}
FLAGS = [f"--set={key}={value}" for key, value in SMALL.items()]
pytestmark = pytest.mark.usefixtures("quickpaw")


def checkpoint(folder):
    return Path(folder, "checkpoint.safetensors").read_bytes()


@pytest.mark.parametrize("config", ["cheetah-vel-oneshot", "cheetah-dir"])
def test_the_same_bits_as_the_command(quickpaw, config):
    quickpaw(f"train {config} --out command --seed 3 --engine simd", *FLAGS)
    run = qp.train(config, out=Path("package"), seed=3, engine="simd", set=SMALL, threads=1)
    assert checkpoint(run.folder) == checkpoint("command") and run.config["seed"] == 3

    logged = pandas.read_csv("package/progress.csv")
    pandas.testing.assert_frame_equal(
        pandas.DataFrame(run.progress)[logged.columns], logged, check_dtype=False
    )
    evaluation = run.evaluate(tasks=3, steps=2, seed=5)
    assert evaluation == json.loads(quickpaw("eval package --json --tasks 3 --steps 2 --seed 5"))
    assert pandas.DataFrame(evaluation["steps"])["step"].tolist() == [0, 1, 2]
    assert pickle.loads(pickle.dumps(run))._repr_svg_() == Path("package/curves.svg").read_text()


def interrupt(row):
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(5)


def test_a_run_that_was_stopped_in_any_way_resumes_to_the_same_bits():
    rows = []
    qp.train("navigation", out="whole", set=SMALL, callback=rows.append)
    assert [row["return_post"] for row in rows] == qp.load("whole").progress["return_post"].tolist()

    run = qp.train("navigation", out="parts", set=SMALL, callback=lambda row: row["iteration"] < 1)
    assert run.progress["iteration"].tolist() == [1]
    for callback, kind in [(lambda row: 1 / 0, ZeroDivisionError), (interrupt, KeyboardInterrupt)]:
        with pytest.raises(kind, match=r"train\(resume='parts'\)"):
            qp.train(resume="parts", callback=callback)
    assert qp.load("parts").progress["iteration"].tolist() == [1, 2, 3]
    assert checkpoint(qp.train(resume="parts").folder) == checkpoint("whole")


def test_other_threads_run_within_an_iteration_and_ctrl_c_ends_it():
    def watch():
        # Only a free interpreter lets this count between the folder's making and the first row.
        while not Path("run/config.toml").exists():
            time.sleep(0.001)
        for _ in range(20):
            time.sleep(0.001)
        lines.append(Path("run/progress.csv").read_text().count("\n"))
        os.kill(os.getpid(), signal.SIGINT)

    lines = []
    threading.Thread(target=watch, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        qp.train("cheetah-dir", out="run", threads=1, set={"batch.tasks": 6}, progress=False)
    assert lines == [1] and qp.load("run").progress["iteration"].tolist() == [1]


def test_the_bar_redraws_on_a_terminal_and_writes_lines_elsewhere(capsys):
    qp.train("navigation", set=SMALL, progress=False)
    assert capsys.readouterr() == ("", "")
    qp.train("navigation", set=SMALL)
    logged = capsys.readouterr().err
    assert "\r" not in logged and logged.splitlines()[-1].startswith("100% ####")

    screen, terminal = pty.openpty()
    code = f"import quickpaw; quickpaw.train('navigation', set={SMALL})"
    subprocess.run([sys.executable, "-c", code], stderr=terminal, check=True)
    shown = os.read(screen, 9999).decode()
    assert shown.startswith("\r 25% #####.") and "\r100% ####" in shown and shown.count("\n") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": "navigaton"}, "did you mean `navigation`"),
        ({"set": {"batch.taks": 3}}, "did you mean `tasks`"),
        ({"set": {"batch.tasks": "3"}}, "batch.tasks"),
        ({"set": {"agent.discount": float("nan")}}, "discount"),
        ({"set": {"iterations": None}}, "`iterations` has None"),
        ({"set": "iterations=3"}, "expected a dict"),
        ({"seed": -1}, "`seed` is -1"),
        ({"threads": 0}, "expected 1 to"),
        ({"engine": "bullet"}, "no physics engine"),
        ({"callback": 3}, "expected a function"),
        ({"config": None}, "expected either"),
        ({"config": None, "resume": "nowhere", "out": None}, "no such run folder"),
    ],
)
def test_wrong_input_is_a_value_error_and_makes_no_folder(options, message):
    with pytest.raises(ValueError, match=message):
        qp.train(**{"config": "navigation", "out": "run", **options})
    assert os.listdir() == []


def test_a_run_names_what_is_wrong_and_outlives_a_change_of_folder():
    run = qp.train("navigation", out="./-a b", set=SMALL)
    with pytest.raises(ValueError, match="already holds a run"):
        qp.train("navigation", out="-a b", set=SMALL)
    with pytest.raises(ValueError, match="^--tasks is 0: expected 1 to 100000$"):
        run.evaluate(tasks=0)
    with pytest.raises(ValueError, match="no checkpoint 77"):
        run.start(checkpoint=77)
    first = run.evaluate(tasks=2)["steps"]
    os.chdir("/")
    assert run.evaluate(tasks=2)["steps"] == first


def test_the_wheel_has_the_command(quickpaw):
    script = Path(sys.executable).with_name("quickpaw")
    quickpaw("train navigation --out program", *FLAGS)
    shown = subprocess.check_output([script, "train", "navigation", "--out", "script", *FLAGS], text=True)
    assert checkpoint("script") == checkpoint("program") and f"{script} eval script" in shown
    assert subprocess.run([script, "eval", "nowhere"], check=False).returncode == 2
    # Its workers need no `python3` on the PATH.
    subprocess.run([script, "env", "check", ROOT / "examples/python/corridor.toml"], env={}, check=True)


def test_the_stubs_agree_with_the_module():
    # The signatures need nothing of Gymnasium, whose own types would pull in every library that it can wrap.
    settings = "[mypy]\nfollow_imports = silent\n[mypy-gymnasium.*]\nfollow_imports = skip"
    Path("mypy.ini").write_text(settings)
    command = [sys.executable, "-m", "mypy.stubtest", "--mypy-config-file=mypy.ini", "quickpaw._native"]
    subprocess.run(command, check=True)


def test_the_manuals_examples_run():
    manual = (ROOT / "docs/python-package.md").read_text()
    code = "\n".join(re.findall("```python\n(.*?)```", manual, re.DOTALL))
    code = code.replace(", callback=", ', set={"env_steps": 10**4}, callback=')
    names = {"__name__": "__main__", "wandb": Mock(), "start": lambda seed: qp.load("runs/a").start(seed)}
    exec(code.replace("10**6", "10**4").replace("200}", '200, "iterations": 1}'), names)  # noqa: S102
    assert names["trial"].steps == 2 and names["run"].folder.name == "Pendulum"
    assert repr([call.kwargs["step"] for call in names["wandb"].log.mock_calls]) == "[6400, 12800]"
