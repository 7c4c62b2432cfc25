import pickle
import subprocess
import sys

import numpy as np
import pytest
from causallearn.graph.GraphNode import GraphNode
from causallearn.search.ConstraintBased.CDNOD import cdnod
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.cit import CIT
from causallearn.utils.FAS import fas

from gsquare import CITest
from gsquare.plugins.causallearn import GSquare

QUIET = {"show_progress": False}


@pytest.mark.parametrize(("ours", "theirs"), [("g2", "gsq"), ("pearson", "chisq")])
def test_p_values_equal_the_built_in_tests(alarm, rng, ours, theirs):
    test, built_in = GSquare(alarm, statistic=ours, calibration="chi2"), CIT(alarm, theirs)
    for i in range(450):
        x, y, *z = rng.permutation(37)[: 2 + i % 9]
        assert test(x, y, z) == pytest.approx(built_in(x, y, z), rel=1e-9, abs=1e-300)


@pytest.mark.parametrize("key", [GSquare, "gsquare"])
def test_pc_gives_the_built_in_graph(alarm, key):
    ours = pc(alarm[:, :20], 0.05, key, calibration="chi2", **QUIET)
    assert (ours.G.graph == pc(alarm[:, :20], 0.05, "gsq", **QUIET).G.graph).all()


def test_the_other_searches_give_the_built_in_graphs(alarm):
    data, context = alarm[:, :10], alarm[:, 10:11]
    nodes = [GraphNode(f"X{i}") for i in range(10)]
    searches = (
        lambda key, **options: fci(data, key, **QUIET, **options)[0],
        lambda key, **options: cdnod(data, context, 0.05, key, **QUIET, **options).G,
        lambda key, **options: fas(data, nodes, CIT(data, key, **options), **QUIET)[0],
    )
    for search in searches:
        assert (search(GSquare, calibration="chi2").graph == search("gsq").graph).all()


def test_strings_and_missing_values_go_through_pc(chain):
    data = np.array(["a", "b", "c"], object)[chain]
    data[::11, 1] = None
    adjacent = pc(data, 0.01, GSquare, **QUIET).G.graph != 0
    assert np.argwhere(np.triu(adjacent)).tolist() == [[0, 1], [1, 2]]


def test_mistakes_are_named(chain):
    with pytest.raises(TypeError, match="Did you mean 'missing'"):
        pc(chain, 0.05, GSquare, mising="drop")
    with pytest.raises(ValueError, match="in both x and y"):
        GSquare(chain)(1, 1)
    with pytest.raises(ValueError, match="no column 9"):
        GSquare(chain)(1, 9)


def test_a_second_run_is_answered_from_the_file(chain, tmp_path):
    path = tmp_path / "new" / "p.json"
    first = pc(chain, 0.05, GSquare, cache_path=path, **QUIET)
    second = pc(chain, 0.05, GSquare, cache_path=str(path), n_jobs=1, **QUIET)
    assert (first.G.graph == second.G.graph).all()
    assert second.test.test.cache_info().misses == 0
    assert pickle.loads(pickle.dumps(second.test))(0, 3, [1, 2]) == CITest(chain)(0, 3, [1, 2])


def test_the_file_is_tied_to_every_row_and_option(alarm, tmp_path):
    path, other = tmp_path / "p.json", alarm.copy()
    GSquare(alarm, cache_path=path)(0, 1)
    before = path.read_bytes()
    other[1000, 18] = (other[1000, 18] + 1) % 2
    with pytest.raises(ValueError, match="different data"):
        GSquare(other, cache_path=path)
    with pytest.raises(ValueError, match="different options"):
        GSquare(alarm, cache_path=path, statistic="pearson")
    assert path.read_bytes() == before


@pytest.mark.parametrize("content", [b'{"data_hash": "0"}', b"\xff\x00notes", b"[1]\n"])
def test_a_foreign_file_is_left_alone(chain, tmp_path, content):
    path = tmp_path / "p.json"
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a gsquare cache"):
        GSquare(chain, cache_path=path)
    assert path.read_bytes() == content


def test_the_file_survives_a_kill_and_a_torn_line(tmp_path):
    path, data = tmp_path / "p.json", [[0, 0, 0], [1, 1, 0], [1, 1, 1], [0, 0, 1]]
    script = f"""
import os
from gsquare.plugins.causallearn import GSquare
GSquare({data}, cache_path={str(path)!r})(0, 1)
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode != 0
    path.write_bytes(path.read_bytes() + b"\n[0,2,0.12")
    GSquare(data, cache_path=path)(2, 0)
    resumed = GSquare(data, cache_path=path)
    assert (resumed(0, 1), resumed(0, 2)) == (pytest.approx(1 / 3), 1)
    assert resumed.test.cache_info().misses == 0


def test_a_version_1_file_still_opens(tmp_path):
    path = tmp_path / "p.json"
    path.write_text(
        '{"format": "gsquare p-values", "version": 1, '
        '"data": "e3144223e6683255a26d6dc2509975b9a2dc2d71359a0e7acc845e267b75ec25", '
        '"options": {"statistic": "g2", "calibration": "auto", "support": "observed", '
        '"missing": "drop"}}\n\n[0,1,0.125]'
    )
    data = np.array([[0, 1], [1, 0], [1, np.nan]])
    assert GSquare(data, cache_path=path, statistic="g2")(1, 0) == 0.125


def test_cdnod_joins_a_drifting_column_to_a_time_index(rng):
    time = np.arange(1000)
    drifting = rng.random(1000) < 0.2 + 0.6 * time / 1000
    data = np.column_stack([drifting, rng.integers(0, 3, 1000)])
    adjacent = cdnod(data, time[:, None], 0.001, GSquare, **QUIET).G.graph != 0
    assert np.argwhere(np.triu(adjacent)).tolist() == [[0, 2]]
