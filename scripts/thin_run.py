"""Copies a run for `pretrained/`: its last weights and a thinned curve, with nothing to resume from."""

import argparse
import shutil
from pathlib import Path

from crc32c import crc32c
from safetensors import safe_open
from safetensors.numpy import save_file

CHECKPOINT = "checkpoint.safetensors"
# Metadata that the checksum leaves out.
GENERAL = ("checksum", "format", "format_version", "version")
ROWS = 200


def thin_checkpoint(source: Path, target: Path) -> None:
    with safe_open(source, "numpy") as file:
        names = sorted(file.keys())
        tensors = {
            name: file.get_tensor(name) for name in names if not name.startswith(("training.", "best."))
        }
        metadata = file.metadata()
    metadata["best_iteration"] = metadata["iteration"]
    parts = [key.encode() + value.encode() for key, value in sorted(metadata.items()) if key not in GENERAL]
    parts += [name.encode() + tensor.tobytes() for name, tensor in tensors.items()]
    metadata["checksum"] = f"{crc32c(b''.join(parts)):08x}"
    save_file(tensors, target, metadata)


def thin_curve(source: Path, target: Path) -> None:
    """Keeps every n-th row and the last, which is how quickpaw tells a thinned file from a damaged one."""
    header, *rows = source.read_text().splitlines(keepends=True)
    stride = max(2, len(rows) // ROWS)
    target.write_text("".join([header, *rows[stride - 1 : -1 : stride], rows[-1]]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    arguments.out.mkdir()
    for name in ("config.toml", "run.json", "curves.svg"):
        shutil.copy(arguments.run / name, arguments.out)
    thin_checkpoint(arguments.run / CHECKPOINT, arguments.out / CHECKPOINT)
    thin_curve(arguments.run / "progress.csv", arguments.out / "progress.csv")


if __name__ == "__main__":
    main()
