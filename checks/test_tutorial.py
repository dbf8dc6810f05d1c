"""The tutorial, in a real kernel."""

import nbformat
from conftest import ROOT
from nbclient import NotebookClient

# What the tutorial says of its results.
CLAIMS = """
# Standing still gets -500.
assert first > -120 and second > -120
for speed, episode in clouds.items():
    assert episode[0].std() > 0.7 and episode[100].std() < 0.1 and abs(episode[100].mean() - speed) < 0.1
# Standing still gets -18.
assert mine.evaluate(steps=1)["steps"][1]["mean"] > -10
"""
# An exception in a cell's class shows that cell's line.
FAULT = """
class Broken(Seeker):
    def step(self, action):
        return 1 / 0
try:
    quickpaw.train(env=Broken, set={"env.horizon": 3})
except ZeroDivisionError as error:
    print(error)
"""


def test_the_tutorial_runs_and_shows_what_it_says(tmp_path):
    notebook = nbformat.read(ROOT / "examples/tutorial.ipynb", as_version=4)
    notebook.cells += [nbformat.v4.new_code_cell(source) for source in (CLAIMS, FAULT)]
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [kind for output in outputs for kind in output.get("data", {}) if kind.startswith("image/")]
    assert shown == ["image/svg+xml", "image/png", "image/png", "image/svg+xml", "image/gif"]
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    assert printed.count("\r100% ####") >= 2 and "in step\n    return 1 / 0\n" in printed
