"""The selector behaves as scikit-learn's own do."""

import numpy as np
import pandas as pd
from sklearn.utils.estimator_checks import parametrize_with_checks

from gsquare.plugins.sklearn import MarkovBlanketSelector


@parametrize_with_checks([MarkovBlanketSelector()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_table_with_text():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"noise": rng.normal(size=500), "target": rng.choice([*"abc"], 500)})
    y = (table["target"] == "b") ^ (rng.random(500) < 0.1)
    selector = MarkovBlanketSelector().set_output(transform="pandas")
    assert list(selector.fit_transform(table, y)) == ["target"]
    assert list(table) == ["noise", "target"]
