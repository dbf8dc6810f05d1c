"""The manual's commands work, at a tiny size, and its links lead somewhere.

Each page starts in a fresh copy of the repository's inputs, so it must make the runs that it names.
"""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("experiments/**/*.md"))]
INPUTS = ["configs", "docs", "examples", "experiments", "pretrained"]
SHORT = ["--set", "env.horizon=10"]
SMALL = ["batch.tasks=2", "batch.episodes=2", "agent.dams.model_steps=1", "agent.bruno.model_steps=1"]
# These take minutes or need other programs or machines, so only their flags are checked.
PARSED = {"bayes", "bench", "check-device", "serve", "replay", "--slurm", "--device"}
SHELL = {"cp", "mkdir", "mv", "printf", "echo"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def commands(page):
    """Each command of the `sh` blocks, as its words and then any pipe or redirection."""
    for block in re.findall(r"^ *```(?:sh|bash)\n(.*?)```", page.read_text(), re.DOTALL | re.MULTILINE):
        for line in block.replace("\\\n", " ").splitlines():
            command, rest = re.fullmatch(r"(.*?)( [>|] .*)?", line).groups("")
            if words := shlex.split(command, comments=True):
                yield words, rest


def program_of(words):
    """The build of quickpaw that `words` call, and its arguments. None if they call something else."""
    if words[:2] == ["cargo", "run"]:
        ours = words.index("--") if "--" in words else None
        name = words[words.index("--example") + 1] if "--example" in words else None
        return ours and (ROOT / "target/release/examples" / name if name else "quickpaw", words[ours + 1 :])
    calls = [at for at, word in enumerate(words[:-1]) if word in ("quickpaw", "target/release/quickpaw")]
    return ("quickpaw", words[calls[0] + 1 :]) if calls and words[0] != "pip" else None


def with_flag(arguments, flag, value):
    if flag not in arguments:
        return [*arguments, flag, value]
    at = arguments.index(flag) + 1
    return [*arguments[:at], value, *arguments[at + 1 :]]


def shrunk(arguments):
    if PARSED & set(arguments):
        return [*arguments, "--help"]
    if arguments[0] in ("train", "sweep"):
        # A command with a budget of its own may be extending an earlier one.
        has_budget = any(word.startswith(("iterations=", "env_steps=")) for word in arguments)
        budget = ["--set", f"iterations={3 if has_budget else 2}"]
        if "--resume" in arguments:
            return arguments + (budget if has_budget else [])
        return [*arguments, *budget, *SHORT, *(word for key in SMALL for word in ("--set", key))]
    if arguments[0] in ("eval", "report"):
        return with_flag(with_flag(arguments, "--tasks", "2"), "--episodes", "1")
    return arguments + (SHORT if arguments[0] in ("render", "export") else [])


@each_page
def test_the_commands_run(page, tmp_path):
    for name in INPUTS:
        shutil.copytree(ROOT / name, tmp_path / name)
    for words, rest in commands(page):
        if call := program_of(words):
            line = shlex.join([str(call[0]), *shrunk(call[1])]) + rest
        elif words[0] in SHELL:
            line = shlex.join(words) + rest
        else:
            named = [word for word in words if "/" in word and (ROOT / word.split("/")[0]).is_dir()]
            lost = [
                word
                for word in named
                if not word.startswith(("/", "runs", "target")) and not (ROOT / word).exists()
            ]
            assert not lost, shlex.join(words)
            continue
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, f"{line}\n{done.stderr}"


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_the_links_stay_in_the_repository_and_lead_somewhere(page):
    assert "../shared" not in page.read_text()
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = (page.parent / Path(name)).resolve() if name else page
        assert target.exists() and target.is_relative_to(ROOT.resolve()), link
        assert not anchor or anchor in anchors(target), link
