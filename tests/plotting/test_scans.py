import io

import numpy as np
import pytest
from scipy import stats

import gsquare


@pytest.fixture
def results(rng):
    data = {f"snp{j}": rng.binomial(2, 0.3, 1500) for j in range(300)}
    data["$hit"] = rng.binomial(2, 0.3, 1500)
    data["ill"] = rng.random(1500) < 0.2 + 0.2 * data["$hit"]
    return gsquare.CITest(data).scan("ill")


def test_top_hits_are_adjusted_for_the_whole_scan(results):
    top, order = results.top(5), np.argsort(results.pvalue)[:5]
    assert top["y"].iloc[0] == "$hit"
    assert top["pvalue"].tolist() == results.pvalue[order].tolist()
    assert top["adjusted"].tolist() == stats.false_discovery_control(results.pvalue)[order].tolist()


def test_manhattan_shows_every_test_and_names_the_discovery(results):
    figure = results.plot_manhattan(groups=np.arange(301) // 100)
    (ax,) = figure.axes
    dots = np.concatenate([line.get_xydata() for line in ax.lines if line.get_marker() == "."])
    assert dots[np.argsort(dots[:, 0]), 1] == pytest.approx(-np.log10(results.pvalue))
    assert ax.texts[0].get_text() == "$hit"
    assert [label.get_text() for label in ax.get_xticklabels()] == list("0123")
    figure.savefig(io.BytesIO())
    with pytest.raises(ValueError, match="2 groups for 301 tests"):
        results.plot_manhattan(groups="ab")


def test_qq_reports_the_inflation_of_the_median(results):
    inflation = stats.chi2.isf(np.median(results.pvalue), 1) / stats.chi2.median(1)
    assert results.plot_qq().axes[0].texts[0].get_text() == f"λ = {inflation:.2f}"
