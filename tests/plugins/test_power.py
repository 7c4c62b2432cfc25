"""Under a host's search, a test that could not have seen a dependence does not deny it."""

import pickle

import numpy as np
import pandas as pd
import pytest

from gsquare.plugins import causallearn, pgmpy
from tests.discovery.test_guards import KINDS, misleading


@pytest.mark.parametrize("kind", KINDS)
def test_the_plugins_report_the_dependence(kind):
    frame = pd.DataFrame(misleading(kind, np.random.default_rng(1)))
    first, second = causallearn.DiscGSquare(frame), pgmpy.GSquare(frame)
    assert first.test(0, 1, [2]) > 0.001
    for plugin in first, pickle.loads(pickle.dumps(first)):
        assert plugin(0, 1, [2]) < 1e-6
    for plugin in second, pickle.loads(pickle.dumps(second)):
        assert not plugin.is_independent("x", "y", ["z"])
        assert plugin.p_value_ < 1e-6


@pytest.mark.parametrize("options", [{"statistic": "g2"}, {"calibration": "chi2"}])
def test_other_statistics_are_passed_on_unchanged(options, rng):
    frame = pd.DataFrame(misleading("follow-up", rng))
    assert causallearn.GSquare(frame, **options)(0, 1, [2]) == 1
    assert pgmpy.GSquare(frame, **options).run_test("x", "y", ["z"])[1] == 1
