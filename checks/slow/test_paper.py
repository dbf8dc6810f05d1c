"""Tables and figures, as LaTeX and a PDF reader take them."""

import re
import subprocess
from pathlib import Path

import pytest

TINY = "--set iterations=2 --set batch.tasks=2 --set batch.episodes=2 --set env.horizon=10"
MARKUP = r"[a] *b* \input{c} 50% $x$ #1 & d_e ^^M ~ <f> | -- 'g' `h`"
LETTERS = "".join(chr(code) for code in [*range(0xA1, 0x180), *range(0x391, 0x3CA), 0x4E2D])


def output(*command):
    return subprocess.check_output(command, text=True, errors="replace")


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output("quickpaw", *f"sweep navigation --out all --seeds 0,1 --vary agent.kind=dams,maml {TINY}".split())
    return "all"


def test_a_table_and_a_figure_compile_and_keep_their_text(sweep):
    labels = ["--label", f"dams={MARKUP}", "--label", f"maml={LETTERS}"]
    output("quickpaw", "eval", sweep, "--tasks", "2", "--table", "table.tex", *labels)
    output("quickpaw", "report", sweep, "--out", "figure.pdf", "--width", "3.3in")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{graphicx}\pdfpagewidth=200in"
        r"\begin{document}\input{table}\par\includegraphics{figure}\end{document}"
    )
    output("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex")
    assert "Missing character" not in Path("paper.log").read_text(errors="replace")
    text = output("pdftotext", "paper.pdf", "-")
    for part in ["[a] *b*", "input{c} 50% $x$ #1 & d", "<f> |", "--", "U+00A1", "environment steps"]:
        assert part in text


def test_a_figure_is_vectors_and_readable_text_within_its_width(sweep):
    label = f"Γ {MARKUP} and a name that is too long for one line"
    output("quickpaw", "report", sweep, "--out", "figure.pdf", "--width", "3.3in", "--label", f"dams={label}")
    assert re.search(r"Page size: +237.6 x", output("pdfinfo", "figure.pdf"))
    assert re.search(r"DejaVuSans +CID TrueType +Identity-H +yes yes yes", output("pdffonts", "figure.pdf"))
    assert len(output("pdfimages", "-list", "figure.pdf").splitlines()) == 2
    assert label in " ".join(output("pdftotext", "-raw", "figure.pdf", "-").split())
    page = output("pdftotext", "-bbox", "figure.pdf", "-")
    boxes = [
        list(map(float, box))
        for box in re.findall(r'xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)"', page)
    ]
    assert len(boxes) > 30
    for left, top, right, bottom in boxes:
        assert left >= 0 and right <= 237.6 and max(bottom - top, right - left) > 7
