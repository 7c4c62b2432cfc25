"""A real Dask cluster, with worker processes on loopback."""

import os
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import gsquare
from gsquare import CITest
from gsquare.cli.commands import main
from gsquare.counting.part import Part
from tests.stored import QUERIES, assert_same_graph, assert_same_results, in_pieces, save, survey


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def homes(client, test):
    return client.who_has(test.counter._parts._pieces)


def test_results_equal_those_in_memory(client):
    frame = survey()
    here, there = (CITest(data, weights="count") for data in (frame, in_pieces(frame)))
    assert_same_results(there.test_many(QUERIES), here.test_many(QUERIES))
    with pytest.raises(ValueError, match="'gaps' has a missing value in row 400"):
        CITest(in_pieces(frame), missing="raise")
    mixed = frame[["a", "b"]].assign(x=np.sqrt(frame["many"]))
    assert_same_graph(gsquare.pc(in_pieces(mixed)), gsquare.pc(mixed))
    assert_same_graph(*(gsquare.pc(data, binning="quantile") for data in (in_pieces(mixed), mixed)))


def test_rows_stay_on_their_workers(client, alarm, monkeypatch):
    monkeypatch.setattr(Part, "__setstate__", pytest.fail, raising=False)  # Only in this process.
    frame = pd.DataFrame(alarm)
    test = CITest(dd.from_pandas(frame, npartitions=12))
    before = homes(client, test)
    assert_same_graph(gsquare.fci(test), gsquare.fci(frame))
    assert homes(client, test) == before
    assert len(set(map(tuple, before.values()))) == 2


def test_a_worker_killed_in_mid_search_changes_nothing(client, alarm, monkeypatch):
    frame = pd.DataFrame(alarm).add_prefix("v")
    test = CITest(dd.from_pandas(frame, npartitions=6).shuffle("v1", shuffle_method="tasks"))
    victim = min(next(iter(homes(client, test).values())))
    pid, rounds, gather = client.run(os.getpid)[victim], [], client.gather

    def gather_after_a_kill(futures):
        rounds.append(len(futures))
        if len(rounds) == 3:
            os.kill(pid, signal.SIGKILL)
        return gather(futures)

    monkeypatch.setattr(client, "gather", gather_after_a_kill)
    assert_same_graph(gsquare.pc(test), gsquare.pc(frame))
    assert len(rounds) > 3
    assert victim not in client.nthreads()


@pytest.mark.usefixtures("small_limits")
def test_a_wide_array_is_scanned_on_the_workers(client, rng, monkeypatch):
    data = rng.integers(0, 3, (500, 600), np.int8)
    expected = CITest(data).scan(0, 1)
    monkeypatch.setattr("gsquare.data.dataset.encode", pytest.fail)  # Only in this process.
    assert_same_results(CITest(da.from_array(data, chunks=(200, 150))).scan(0, 1), expected)


def test_the_command_line_takes_a_scheduler(cluster, tmp_path, capsys):
    folder, printed = save(survey()[["a", "b", "c", "site", "gaps"]], tmp_path), []
    for extra in [], ["--scheduler", cluster.scheduler_address]:
        main(["pc", str(folder), *extra])
        printed.append(capsys.readouterr())
    assert printed[0] == printed[1]
    assert "gaps (1,601)" in printed[0].err


def test_a_closed_client_is_named(cluster):
    with Client(cluster):
        test = CITest(in_pieces(survey()))
    with pytest.raises(RuntimeError, match="client has closed"):
        test("a", "b")
