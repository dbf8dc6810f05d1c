"""Public robot files, as MuJoCo can load them without their meshes."""

from importlib.metadata import distribution
from pathlib import Path

import mujoco


def playground(ground: str) -> Path:
    """The Go1 of MuJoCo Playground, on `flat` or `rough` ground."""
    scene = f"mujoco_playground/_src/locomotion/go1/xmls/scene_mjx_feetonly_{ground}_terrain.xml"
    return Path(str(distribution("playground").locate_file(scene)))


def load(path: Path) -> mujoco.MjModel:
    """The model without what is only drawn, and with a solver that runs until it converges."""
    spec = mujoco.MjSpec.from_file(str(path))
    for geom in spec.geoms:
        geom.material = ""
        if geom.meshname:
            assert geom.contype == geom.conaffinity == 0
            spec.delete(geom)
    for asset in [*spec.meshes, *spec.materials, *spec.textures]:
        spec.delete(asset)
    # Playground hands its files to MuJoCo by name, so its `meshdir` is not where they are.
    spec.meshdir = ""
    spec.option.iterations = spec.option.ls_iterations = 200
    spec.option.tolerance = 1e-12
    return spec.compile()
