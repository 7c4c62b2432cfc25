import itertools

import pandas as pd
import pytest
from scipy.stats import chi2

from gsquare import CITest, Support

RULE = {"sex": "m", "pregnant": "yes"}


@pytest.fixture
def clinic(rng):
    cells = itertools.product("fm", ["no", "yes"], "abc", [0, 1])
    frame = pd.DataFrame(cells, columns=["sex", "pregnant", "diet", "ill"])
    frame = frame[(frame["sex"] == "f") | (frame["pregnant"] == "no")]
    return frame.sample(300, replace=True, random_state=rng).reset_index(drop=True)


def test_observed_and_full():
    rows = [(x, y, z) for z in (0, 1) for x in range(2 + z) for y in (0, 1)]
    assert CITest(rows).test(0, 1, 2).dof == 3
    assert CITest(rows, support="full").test(0, 1, 2).dof == 4


def test_a_stratum_that_never_occurs_counts_only_under_full(clinic):
    query = "diet", "ill", ["sex", "pregnant"]
    dofs = [
        CITest(clinic, support=s).test(*query).dof for s in ("observed", "full", Support([RULE]))
    ]
    assert dofs == [6, 8, 6]


def test_declared_zeros_narrow_one_stratum(clinic):
    result = CITest(clinic, support=Support([RULE])).test("pregnant", "diet", "sex")
    assert (result.dof, result.calibration) == (2, "chi2")
    assert result.pvalue == pytest.approx(chi2.sf(result.statistic, 2))


def test_a_rule_about_other_columns_changes_nothing(clinic):
    assert CITest(clinic, support=Support([RULE])).test("pregnant", "diet").dof == 2


def test_rules_act_through_columns_outside_the_query():
    rows = [(a, a, a, y) for a in (0, 1) for y in (0, 1)]
    equal = [{i: a, i + 1: 1 - a} for i in (0, 1) for a in (0, 1)]
    assert CITest(rows, support=Support(equal)).test(0, 3, 2).dof == 0


def test_columns_dependent_by_definition_are_refused(clinic):
    with pytest.raises(ValueError, match="dependent by definition"):
        CITest(clinic, support=Support([RULE]))("sex", "pregnant")


def test_data_that_contradict_the_rule_are_named(clinic):
    clinic.loc[17, ["sex", "pregnant"]] = "m", "yes"
    with pytest.raises(ValueError, match="Row 17 "):
        CITest(clinic, support=Support([RULE]), weights=[0] + [1] * 299)


def test_a_misspelt_level_is_named(clinic):
    with pytest.raises(ValueError, match=r"no level 'Yes'\. Did you mean 'yes'"):
        CITest(clinic, support=Support([{"pregnant": "Yes"}]))
