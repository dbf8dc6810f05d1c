"""An environment's own picture of itself."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from .wrappers import Unfit, accepts, attribute, layers

# A picture is scaled by a whole factor, so that its longer side comes between these.
LEAST_SIDE = 240
MOST_SIDE = 640


def rgb_array(env: Any) -> Any:
    """What `render` gives in that mode, which is an argument in old gym and an attribute since."""
    inner = list(layers(env))[-1]
    if not hasattr(inner, "render"):
        return None
    try:
        if not hasattr(inner, "render_mode") and accepts(inner.render, "rgb_array"):
            return env.render("rgb_array")
        inner.render_mode = "rgb_array"
        return env.render()
    except NotImplementedError:
        return None


def picture_of(env: Any) -> bytes:
    """The width, the seconds of a step and the pixels, or nothing if the environment draws none."""
    found = rgb_array(env)
    if found is None:
        return b""
    pixels = np.asarray(found)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or not pixels.size:
        raise Unfit(
            f"`render` gave {pixels.dtype} of shape {pixels.shape}: expected uint8 of (height, width, 3)"
        )
    side = max(pixels.shape[:2])
    stride = -(-side // MOST_SIDE)
    repeats = -(-LEAST_SIDE // side)
    pixels = pixels[::stride, ::stride, :3].repeat(repeats, 0).repeat(repeats, 1)
    metadata = attribute(env, "metadata") or {}
    rate = metadata.get("render_fps") or metadata.get("video.frames_per_second") or 25
    return struct.pack("<ff", pixels.shape[1], 1 / rate) + pixels.tobytes()
