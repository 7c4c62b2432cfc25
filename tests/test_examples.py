"""Every example, and all the Python in the README and the docs, runs."""

import doctest
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from gsquare.citest import discrete
from gsquare.cli.commands import main

ROOT = Path(__file__).parent.parent
EXPECTED = {
    "election": ["PC on 944 respondents", "FCI on 944 respondents", "party --- vote"],
    "survey_picture": ["party --> vote", "frequency"],
    "bayesian_network": ["[('rain', 'wet'), ('sprinkler', 'wet'), ('wet', 'slippery')]", "agree"],
    "pipeline_fdr": ["['snp0', 'snp1', 'snp2', 'snp3', 'snp4'"],
    "likelihood_ratio_paper": ["chi2: p is not uniform at [0.2", "auto: p is not uniform at []"],
    "cross_mi_paper": ["beyond the reference", "not covered"],
    "nhefs": ["qsmk --> wt82_71", "Adjusting for: age,", "Unadjusted: 2.5 kg", "Adjusted:   3."],
    "hidden_cause": ["lungs <-> heart"],
}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [path.name, "--quick"])
    runpy.run_path(str(path), run_name="__main__")
    printed = capsys.readouterr().out
    for text in EXPECTED[path.stem]:
        assert text in printed
    if path.stem == "likelihood_ratio_paper":  # The quick run's standard errors are near 0.02.
        sigma, slope = map(float, re.findall(r"= ([\d.]+)", printed))
        assert (sigma, slope) == pytest.approx((0.589, 1), abs=0.06)


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_page(path):
    """A page's Python blocks share one namespace; its `gsquare` commands run after them."""
    text, namespace = path.read_text("utf-8"), {}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(block, namespace)
    for command in re.findall(r"^gsquare ((?:pc|fci|test|scan|check) .*)", text, re.MULTILINE):
        main(shlex.split(command, comments=True))
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (path.parent / target).exists()


def test_docstrings():
    assert doctest.testmod(discrete) == (0, 2)


def test_importing_and_help_load_nothing_heavy():
    script = (
        "import sys, gsquare.cli.commands as c; c.main(['pc', '--help']);"
        "assert not {'numpy', 'numba', 'pandas'} & set(sys.modules)"
    )
    assert b"--alpha" in subprocess.check_output([sys.executable, "-c", script])
