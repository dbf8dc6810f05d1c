"""The loop that a robot runs around an exported agent."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray


class Exported:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(str(path), options)
        self.metadata: dict[str, str] = self.session.get_modelmeta().custom_metadata_map
        self.outputs = {"next_state": np.zeros(self.session.get_inputs()[3].shape[1], np.float32)}

    def act(self, observation: ArrayLike, reward: float, first: bool) -> NDArray[np.float32]:
        inputs = {"observation": observation, "reward": reward, "first": first}
        inputs["state"] = self.outputs["next_state"]
        found = self.session.run(None, {name: np.array([one], np.float32) for name, one in inputs.items()})
        ports = self.session.get_outputs()
        self.outputs = {port.name: rows[0] for port, rows in zip(ports, found, strict=True)}
        return self.outputs["action"]
