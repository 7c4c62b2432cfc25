"""Every example, and all the Python in the README and the docs, runs."""

import contextlib
import doctest
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from gsquare.citest import discrete
from gsquare.cli.commands import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WALKTHROUGH = ROOT / "docs/start.md"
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


def run_page(path):
    """A page's Python blocks share one namespace; its `gsquare` commands run after them."""
    text, namespace = path.read_text("utf-8"), {}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(block, namespace)
    for command in re.findall(r"^gsquare ((?:pc|fci|test|scan|check) .*)", text, re.MULTILINE):
        main(shlex.split(command, comments=True))
    return SimpleNamespace(**namespace)


@pytest.mark.parametrize("path", [p for p in PAGES if p != WALKTHROUGH], ids=lambda p: p.name)
def test_page(path):
    run_page(path)


@pytest.mark.parametrize("path", PAGES, ids=lambda p: p.name)
def test_links(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target = path.parent / file if file else path
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """The walkthrough's variables. The tests that take it check what its text says of them."""
    with contextlib.chdir(tmp_path_factory.mktemp("walkthrough")):
        return run_page(WALKTHROUGH)


def test_walkthrough_raw_table(walk):
    raw, found, notes = walk.raw, walk.first_look.findings, "\n".join(walk.first_look.notes)
    assert raw.shape == (1629, 67)
    assert "seqn" in found.identifiers
    assert re.search(r"pregnancies is missing depends on .*sex", notes)
    assert "education is a function of school" in notes
    assert not re.search(r"wt\w+ is a function", notes)
    assert "birthplace" in found.binned
    assert "marital" not in {*found.binned, *found.unordered}
    assert (raw.hbp == 2).sum() == 791
    assert (raw.hbp == 2).equals(raw.pica == 2)
    lost = raw.wt82_71.isna().groupby(raw.qsmk).mean()
    assert lost[1] > lost[0]


def test_walkthrough_single_tests(walk):
    result = walk.result
    assert result.pvalue < 1e-9
    assert (result.component, result.sign, result.n) == ("trend", 1, 1566)
    assert round(result.bits_corrected, 2) == 0.03
    assert walk.test("qsmk", "exercise") > 0.05


def test_walkthrough_graphs(walk):
    arrows = [str(edge).split(" --> ") for edge in walk.unguided.edges if " --> " in str(edge)]
    assert any(a not in walk.at_birth and b in ("race", "sex") for a, b in arrows)
    graph, signs = walk.graph, {str(edge): edge.sign for edge in walk.graph.edges}
    assert {"qsmk --> wt82_71", "sex --> wt82_71", "wt71 --> wt82_71"} <= set(signs)
    assert (signs["age --> qsmk"], signs["age --> wt82_71"]) == (1, -1)
    assert list(graph.findings.unordered) == ["marital"]
    assert "fits the data badly" in graph.notes[-1]
    assert re.search("found dependence.*reverse is forbidden", graph.explain("qsmk", "wt82_71"))
    assert re.match("No edge.*the score overruled the test", graph.explain("age", "alcoholfreq"))


def test_walkthrough_stability_and_check(walk):
    frequency = walk.stability.to_frame().set_index(["source", "target"]).frequency
    for pair in ("qsmk", "wt82_71"), ("age", "qsmk"), ("age", "wt82_71"):
        assert frequency[pair] >= 0.7
    assert 0 < frequency["smokeintensity", "qsmk"] < 0.7
    assert walk.verdict.rejected
    assert set(walk.verdict.violations.loc[0, ["x", "y"]]) == {"wt71", "wt82_71"}


def test_docstrings():
    assert doctest.testmod(discrete) == (0, 2)


def test_importing_and_help_load_nothing_heavy():
    script = (
        "import sys, gsquare.cli.commands as c; c.main(['pc', '--help']);"
        "assert not {'numpy', 'numba', 'pandas'} & set(sys.modules)"
    )
    assert b"--alpha" in subprocess.check_output([sys.executable, "-c", script])
