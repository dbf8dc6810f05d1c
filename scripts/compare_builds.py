"""Checks that this build computes the same bits as another.

    python3 scripts/compare_builds.py COMMIT
    python3 scripts/compare_builds.py --reference PATH --only dams --only bayes

Both programs run the same tiny commands, and every file that they leave must be equal, but for
timings and a few pixels of a film. A key, column, tensor or file that only this build has is listed,
and is no failure. Bits depend on the instruction set, so both run here, and no result is stored.
"""

import argparse
import csv
import io
import json
import os
import random
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
import tomllib
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import zip_longest
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
# What depends on the clock or the release, and not on the computation.
IGNORED_FILES = ["run.json", "events.out.tfevents.*"]
IGNORED_KEYS = {"wall_s", "seconds", "version", "checksum"}
# Pixels in a frame of a film. Releases of the SVG library round a few edges differently.
STRAY_PIXELS = 8

# Odd sizes leave a partial tile and a partial group of lanes.
TINY = (
    "--set iterations=2 --set env.horizon=21 --set agent.hidden=[24,17] "
    "--set batch.tasks=3 --set batch.episodes=5"
)
CHEETAH = f"cheetah-vel --engine simd {TINY}"
RAPIER = f"--engine rapier {TINY} --set batch.episodes=2"
POGO = f"examples/robot/pogo.toml {TINY} --set env.horizon=60"
CORRIDOR = f"examples/python/corridor.toml {TINY}"
MAML = "--set agent.kind=maml"
DAMS = "--set agent.kind=dams"
BRUNO = "--set agent.kind=bruno --set agent.bruno.model_steps=3 --set agent.bruno.width=12"
ELBO = f"{DAMS} --set agent.dams.elbo_weight=1e-3 --set agent.dams.weight_noise=true"
DFDX = "--set agent.backend=dfdx"
NORMALISED = "--set agent.normalize_observations=true"
MEASURE = "--steps 2 --tasks 3 --episodes 2"

TRAININGS = {
    "maml": f"{CHEETAH} {MAML}",
    "maml-first-order": f"{CHEETAH} {MAML} --set agent.first_order=true",
    "maml-ratio": f"{CHEETAH} {MAML} --set agent.inner_objective=ratio",
    "maml-two-steps": f"{CHEETAH} {MAML} --set agent.inner_steps=2",
    "maml-relu": f"{CHEETAH} {MAML} --set agent.activation=relu",
    "maml-tanh": f"{CHEETAH} {MAML} --set agent.activation=tanh --set agent.gae_lambda=0.9",
    "maml-normalised": f"{CHEETAH} {MAML} {NORMALISED}",
    "maml-fisher-fraction": f"{CHEETAH} {MAML} --set trpo.fisher_fraction=0.3",
    "maml-dfdx": f"{CHEETAH} {MAML} {DFDX}",
    "multitask": f"{CHEETAH} --set agent.kind=multitask",
    "multitask-oracle": f"{CHEETAH} --set agent.kind=multitask --set env.oracle=true",
    "dams": f"{CHEETAH} {DAMS}",
    "dams-tanh": f"{CHEETAH} {DAMS} --set agent.activation=tanh",
    "dams-elbo-weight-noise": f"{CHEETAH} {ELBO}",
    "dams-affine": f"{CHEETAH} {DAMS} --set agent.dams.sampler=affine --set agent.dams.max_particles=3",
    "dams-no-sampler": f"{CHEETAH} {DAMS} --set agent.dams.sampler=none",
    "dams-gradient-steps": f"{CHEETAH} {DAMS} --set agent.dams.inner_lr=0.05 --set agent.inner_steps=2",
    "dams-normalised-fisher-fraction": f"{CHEETAH} {DAMS} {NORMALISED} --set trpo.fisher_fraction=0.3",
    "dams-dfdx": f"{CHEETAH} {DAMS} {DFDX}",
    "dams-dfdx-elbo-weight-noise": f"{CHEETAH} {ELBO} {DFDX}",
    "bruno": f"{CHEETAH} {BRUNO} --set agent.bruno.misled_share=0.4",
    "bruno-normalised": f"{CHEETAH} {BRUNO} {NORMALISED}",
    "bruno-dfdx": f"{CHEETAH} {BRUNO} {DFDX}",
    "cheetah-gym-simd": f"cheetah-dir-gym --engine simd {TINY} {MAML}",
    "cheetah-pearl-splits": f"cheetah-vel-pearl --engine simd {TINY} {DAMS} --set eval_every=2",
    "cheetah-rapier": f"cheetah-dir {RAPIER} {DAMS}",
    "cheetah-gym-rapier": f"cheetah-vel-gym {RAPIER} {MAML} --set env.horizon=8",
    "ant-rapier": f"ant-goal {RAPIER} {MAML} --set env.horizon=8",
    "walker-simd": f"walker-params --engine simd {TINY} {DAMS}",
    "formula-simd": f"{POGO} {DAMS}",
    "formula-simd-bruno": f"{POGO} {BRUNO}",
    "formula-rapier": f"{POGO} --engine rapier {MAML} --set batch.episodes=2",
    "navigation-maml": f"navigation {TINY} {MAML}",
    "navigation-dams": f"navigation {TINY} {DAMS}",
    "navigation-bruno": f"navigation {TINY} {BRUNO}",
    "python-discrete-maml": f"{CORRIDOR} {MAML}",
    "python-discrete-dams-dfdx": f"{CORRIDOR} {DAMS} {DFDX}",
}


def life_of_a_run(training: str, trainer: str = "quickpaw") -> list[str]:
    return [
        f"{trainer} train {training} --set keep_every=1 --out run --threads 1",
        "quickpaw train --resume run --set iterations=3 --threads 1",
        f"quickpaw eval run {MEASURE} --json --trajectories episodes.jsonl --threads 1 > eval.json",
        "quickpaw export run --out policy.safetensors --threads 1",
    ]


def bayes(*experiments: str) -> list[str]:
    return [f"quickpaw bayes {line} --out out-{index} --threads 1" for index, line in enumerate(experiments)]


# In a command, `quickpaw` is the build under test, and `reference` is always the reference.
CASES = {
    **{name: life_of_a_run(training) for name, training in TRAININGS.items()},
    "upgrade-maml": life_of_a_run(f"{CHEETAH} {MAML} {NORMALISED}", "reference"),
    "upgrade-dams": life_of_a_run(f"{CHEETAH} {ELBO}", "reference"),
    "upgrade-bruno": life_of_a_run(f"{POGO} {BRUNO}", "reference"),
    "init-two-threads": [
        f"quickpaw train {CHEETAH} {DAMS} --out first --threads 2",
        f"quickpaw train {CHEETAH} {DAMS} --init first --seed 1 --out second --threads 2",
        f"quickpaw eval second {MEASURE} --checkpoint best --threads 2 > eval.txt",
    ],
    "pictures": [
        f"quickpaw train {CHEETAH} {BRUNO} --out run",
        f"quickpaw report run {MEASURE} --plot returns,adaptation,goal,belief,kl --out report.csv",
        f"quickpaw report run {MEASURE} --plot returns,belief --out report.svg",
        "quickpaw report run --out report.png",
        "quickpaw render run --out film.gif",
    ],
    "bayes-mixture": bayes("mixture --components 4 --particles 20 --iterations 5 --repeats 1"),
    "bayes-sine": bayes("sine --particles 20 --iterations 5 --repeats 1"),
    "bayes-views": bayes("views --size 4 --iterations 3 --couplings 2 --width 8"),
    "bayes-logistic": bayes(
        *(
            f"logistic --data table.csv --label label --sampler {name} --splits 2 --iterations 5"
            for name in ("dams", "svgd", "sgld", "sghmc")
        )
    ),
    "bayes-bnn": bayes(
        "bnn --images images.idx --labels labels.idx --repeats 1 --iterations 2 --particles 2"
    ),
    "bayes-few-shot": bayes(
        "few-shot --images classes --iterations 2 --tasks 2 --filters 4 --ways 2 --size 6"
    ),
}


@dataclass(frozen=True)
class Finding:
    text: str
    is_failure: bool = True


@dataclass(frozen=True)
class Frame:
    """Of a film: an index into the palette for each pixel."""

    pixels: bytes


def build(folder: Path, target: Path) -> Path:
    command = ["cargo", "build", "--release", "--locked", "--target-dir", str(target)]
    subprocess.run(command, cwd=folder, check=True)
    return target / "release" / "quickpaw"


def build_commit(name: str, cache: Path) -> Path:
    """Builds a commit in a temporary worktree, unless `cache` has its program."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()

    commit = git("rev-parse", "--verify", f"{name}^{{commit}}")
    program = cache / f"quickpaw-{commit}"
    if not program.exists():
        with tempfile.TemporaryDirectory() as folder:
            git("worktree", "add", "--quiet", "--detach", folder, commit)
            try:
                build(Path(folder), cache).rename(program)
            finally:
                git("worktree", "remove", "--force", folder)
    return program


def png(side: int, pixels: bytes) -> bytes:
    """A square, grey picture."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + pixels[start : start + side] for start in range(0, len(pixels), side))
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND")


def write_inputs(folder: Path) -> None:
    """Writes the examples and the made-up data that the cases read."""
    for example in ("examples/robot", "examples/python"):
        shutil.copytree(ROOT / example, folder / example, ignore=shutil.ignore_patterns("__pycache__"))
    rng = random.Random(0)
    rows = [f"{rng.random()},{rng.random()},{index % 2}\n" for index in range(40)]
    (folder / "table.csv").write_text("a,b,label\n" + "".join(rows))
    labels = bytes(range(10)) * 10
    images = [rng.randbytes(8 * 8) for _ in labels]
    (folder / "labels.idx").write_bytes(struct.pack(">II", 0x801, len(labels)) + labels)
    (folder / "images.idx").write_bytes(struct.pack(">IIII", 0x803, len(images), 8, 8) + b"".join(images))
    for index, (label, image) in enumerate(zip(labels, images, strict=True)):
        path = folder / "classes" / str(label) / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(png(8, image))


def run_case(commands: list[str], programs: dict[str, Path], inputs: Path) -> dict[str, bytes]:
    """Runs `commands` in a copy of `inputs`, and returns the files that they add, by name."""
    # Always the same path, since a config may record one.
    desk = inputs.with_name("desk")
    shutil.rmtree(desk, ignore_errors=True)
    shutil.copytree(inputs, desk)
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    for command in commands:
        line, _, output = command.partition(" > ")
        program, *arguments = shlex.split(line)
        done = subprocess.run(
            [programs[program], *arguments], cwd=desk, env=environment, capture_output=True, check=True
        )
        if output:
            (desk / output).write_bytes(done.stdout)
    names = (path.relative_to(desk) for path in sorted(desk.rglob("*")) if path.is_file())
    return {str(name): (desk / name).read_bytes() for name in names if not (inputs / name).exists()}


def parse_safetensors(data: bytes) -> dict[str, Any]:
    (length,) = struct.unpack_from("<Q", data)
    header = json.loads(data[8 : 8 + length])
    metadata = header.pop("__metadata__", {})
    if "settings" in metadata:
        metadata["settings"] = json.loads(metadata["settings"])
    for tensor in header.values():
        start, end = tensor.pop("data_offsets")
        tensor["values"] = data[8 + length :][start:end]
    return {"metadata": metadata, **header}


def decode_lzw(data: bytes, symbol_bits: int) -> bytes:
    clear = 1 << symbol_bits
    first_table = [bytes([symbol]) for symbol in range(clear)] + [b"", b""]
    table = first_table.copy()
    words = [b""]
    position = 0
    while position < 8 * len(data):
        width = min(12, len(table).bit_length())
        code = (int.from_bytes(data[position // 8 : position // 8 + 3], "little") >> position % 8) % 2**width
        position += width
        last = words[-1]
        if code == clear + 1:
            break
        if code == clear:
            table = first_table.copy()
        elif last:
            table.append(last + (table[code] if code < len(table) else last)[:1])
        words.append(table[code])
    return b"".join(words)


def parse_gif(data: bytes) -> list[bytes | Frame]:
    """The blocks of a GIF that has one palette for all its frames."""
    stream = io.BytesIO(data)

    def chunks() -> bytes:
        return b"".join(iter(lambda: stream.read(stream.read(1)[0]), b""))

    palette_bytes = 3 * (2 << (data[10] & 7))
    blocks: list[bytes | Frame] = [stream.read(13 + palette_bytes)]
    while (kind := stream.read(1)) != b";":
        if kind == b"!":
            blocks.append(stream.read(1) + chunks())
        else:
            blocks.append(stream.read(9))
            symbol_bits = stream.read(1)[0]
            blocks.append(Frame(decode_lzw(chunks(), symbol_bits)))
    return blocks


def parse(name: str, data: bytes) -> Any:
    """A file as nested dictionaries and lists, where its format allows."""
    match Path(name).suffix:
        case ".safetensors":
            return parse_safetensors(data)
        case ".toml":
            return tomllib.loads(data.decode())
        case ".json":
            return json.loads(data)
        case ".jsonl":
            return [json.loads(line) for line in data.splitlines()]
        case ".csv":
            header, *rows = csv.reader(data.decode().splitlines())
            return {column: [row[index] for row in rows] for index, column in enumerate(header)}
        case ".gif":
            return parse_gif(data)
        case ".txt":
            return data.decode().splitlines()
    return data


def compare(place: str, theirs: Any, ours: Any) -> Iterator[Finding]:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key in theirs:
            if key not in ours:
                yield Finding(f"{place}: `{key}` is gone")
            elif key not in IGNORED_KEYS:
                yield from compare(f"{place}: {key}", theirs[key], ours[key])
        yield from (Finding(f"{place}: `{key}` is new", False) for key in ours if key not in theirs)
    elif isinstance(theirs, list) and isinstance(ours, list):
        if len(theirs) != len(ours):
            yield Finding(f"{place}: {len(theirs)} items became {len(ours)}")
            return
        for index, pair in enumerate(zip(theirs, ours, strict=True)):
            findings = list(compare(f"{place}[{index}]", *pair))
            # Later items would only repeat it.
            if any(finding.is_failure for finding in findings):
                yield from findings
                return
            if index == 0:
                yield from findings
    elif isinstance(theirs, Frame) and isinstance(ours, Frame):
        changed = sum(one != other for one, other in zip_longest(theirs.pixels, ours.pixels))
        if changed > STRAY_PIXELS:
            yield Finding(f"{place}: {changed} pixels of a frame differ")
    elif isinstance(theirs, bytes) and isinstance(ours, bytes):
        if len(theirs) != len(ours):
            yield Finding(f"{place}: {len(theirs)} bytes became {len(ours)}")
        elif theirs != ours:
            changed = sum(one != other for one, other in zip(theirs, ours, strict=True))
            yield Finding(f"{place}: {changed} of {len(ours)} bytes differ")
    # Unlike `==`, this tells -0.0 from 0.0 and 1 from 1.0, and takes NaN for itself.
    elif repr(theirs) != repr(ours):
        yield Finding(f"{place}: {theirs!r:.80} became {ours!r:.80}")


def check_case(
    commands: list[str], reference: Path, binary: Path, inputs: Path, ignored: list[str]
) -> list[Finding]:
    sides = []
    for program in (reference, binary):
        try:
            files = run_case(commands, {"quickpaw": program, "reference": reference}, inputs)
        except subprocess.CalledProcessError as error:
            command = shlex.join(map(str, error.cmd))
            return [Finding(f"status {error.returncode} from {command}\n{error.stderr.decode().rstrip()}")]
        names = (name for name in files if not any(fnmatch(Path(name).name, glob) for glob in ignored))
        sides.append({name: parse(name, files[name]) for name in names})
    if not sides[0]:
        return [Finding("the reference left no file to compare")]
    findings = compare("files", *sides)
    return [Finding(one.text.replace("files: ", "", 1), one.is_failure) for one in findings]


def has_gymnasium() -> bool:
    """Whether the `python3` that quickpaw's workers run can import what the corridor needs."""
    if not shutil.which("python3"):
        return False
    command = ["python3", "-c", "import gymnasium"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    reference = parser.add_mutually_exclusive_group(required=True)
    reference.add_argument("commit", nargs="?", help="the commit to build and compare with")
    reference.add_argument("--reference", type=Path, metavar="PATH", help="a program to compare with")
    reference.add_argument("--list", action="store_true", help="print the cases and their commands")
    parser.add_argument("--binary", type=Path, metavar="PATH", help="our program [default: build it]")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument("--only", metavar="TEXT", help="run the cases with this in their name", **repeated)
    parser.add_argument("--ignore", metavar="GLOB", help="skip files such as '*.png'", **repeated)
    arguments = parser.parse_args()
    for text in arguments.only:
        if not any(text in name for name in CASES):
            parser.error(f"no case has `{text}` in its name: see --list")
    for path in (arguments.reference, arguments.binary):
        if path and not (path.is_file() and os.access(path, os.X_OK)):
            parser.error(f"{path} is not a program")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    names = [name for name in CASES if any(text in name for text in arguments.only or [""])]
    if arguments.list:
        for name in names:
            print(name, *CASES[name], sep="\n  ")
        return
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
    try:
        reference = (arguments.reference or build_commit(arguments.commit, target / "reference")).resolve()
        binary = (arguments.binary or build(ROOT, target)).resolve()
    except subprocess.CalledProcessError as error:
        sys.exit(f"failed: {shlex.join(error.cmd)}")

    skipped = [name for name in names if name.startswith("python-")]
    if skipped and has_gymnasium():
        skipped = []
    failed = []
    additions: dict[str, None] = {}
    with tempfile.TemporaryDirectory() as folder:
        inputs = Path(folder) / "inputs"
        write_inputs(inputs)
        for name in names:
            if name in skipped:
                print(f"skipped  {name}: python3 has no gymnasium")
                continue
            findings = check_case(CASES[name], reference, binary, inputs, IGNORED_FILES + arguments.ignore)
            additions |= {finding.text: None for finding in findings if not finding.is_failure}
            failures = [finding.text for finding in findings if finding.is_failure]
            print(f"{'DIFFERS' if failures else 'same':8} {name}", *failures, sep="\n    ", flush=True)
            if failures:
                failed.append(name)
    if additions:
        print("\nOnly in this build:", *additions, sep="\n    ")
    same = len(names) - len(failed) - len(skipped)
    print(f"\n{same} same, {len(failed)} different, {len(skipped)} skipped")
    sys.exit(1 if failed or not same else 0)


if __name__ == "__main__":
    main()
