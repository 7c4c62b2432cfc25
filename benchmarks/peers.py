"""Other libraries' searches. Each takes a frame of categoricals and returns (seconds, marks).

andrey's searches and bnlearn's tabu also take a frame of numbers, with a linear model.
The time leaves out imports, and any conversion to the form that the library needs.
"""

import contextlib
import gc
import io
import math
import multiprocessing
import os
import resource
import signal
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

MOST_BYTES = 8 << 30


def run_r(script, frame, kind="factor"):
    """What `script` prints, with bnlearn loaded and `frame` as `data`, of that `kind`."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "data.csv"), index=False)
        start = f'library(bnlearn); data <- read.csv("data.csv", colClasses = "{kind}")\n'
        Path(folder, "run.R").write_text(start + script)
        return subprocess.check_output(["Rscript", "run.R"], cwd=folder, text=True)


def timed(function):
    _clock_started()
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        result = function()
    return time.perf_counter() - start, result


def _marks(names, arcs, undirected):
    place, marks = {name: i for i, name in enumerate(names)}, np.zeros((len(names),) * 2, int)
    for pairs, head in (arcs, 1), (undirected, -1):
        for a, b in pairs:
            marks[place[a], place[b]], marks[place[b], place[a]] = -1, head
    return marks


def _varying(frame):
    """Several peers refuse constant columns, which can have no edge anyway."""
    return frame.loc[:, frame.nunique() > 1]


def codes(frame):
    return np.column_stack([column.cat.codes for _, column in frame.items()]).astype(np.int64)


def causallearn_pc(frame):
    from causallearn.search.ConstraintBased.PC import pc

    data = codes(frame)
    return timed(lambda: pc(data, 0.05, "gsq", show_progress=False).G.graph)


def causallearn_fci(frame):
    from causallearn.search.ConstraintBased.FCI import fci

    data = codes(frame)
    return timed(lambda: fci(data, "gsq", 0.05, show_progress=False)[0].graph)


def pgmpy_pc(frame, max_cond_vars=5):
    from pgmpy.causal_discovery import PC

    data = _varying(frame)
    options = {"significance_level": 0.05, "max_cond_vars": max_cond_vars, "show_progress": False}
    search = PC("stable", "g_sq", return_type="pdag", **options)
    elapsed, graph = timed(lambda: search.fit(data).causal_graph_)
    return elapsed, _marks(frame.columns, graph.directed_edges, graph.undirected_edges)


def pyagrum_miic(frame):
    import pyagrum

    learner = pyagrum.BNLearner(_varying(frame))
    learner.useMIIC()
    elapsed, network = timed(learner.learnBN)
    graph = pyagrum.EssentialGraph(network)
    arcs, undirected = (
        [[network.variable(node).name() for node in pair] for pair in pairs]
        for pairs in (graph.arcs(), graph.edges())
    )
    return elapsed, _marks(frame.columns, arcs, undirected)


def pybnesian_pc(frame):
    import pybnesian

    data = _varying(frame)
    elapsed, graph = timed(lambda: pybnesian.PC().estimate(pybnesian.ChiSquare(data), alpha=0.05))
    return elapsed, _marks(frame.columns, graph.arcs(), graph.edges())


def bnlearn_pc(frame):
    script = 'file.create(Sys.getenv("STARTED")) -> ok\n'
    script += 'cat(system.time(suppressWarnings(pc.stable(data, test = "mi")))[["elapsed"]])'
    return float(run_r(script, _varying(frame))), None


def is_categorical(frame):
    return all(dtype == "category" for dtype in frame.dtypes)


def bnlearn_tabu(frame):
    """With bnlearn's default score, BIC: multinomial for categories and Gaussian for numbers."""
    data = _varying(frame)
    script = """
        if (nzchar(Sys.getenv("STARTED"))) file.create(Sys.getenv("STARTED")) -> ok
        cat(system.time(dag <- suppressWarnings(tabu(data)))[["elapsed"]], t(amat(cpdag(dag))))
    """
    elapsed, *cells = run_r(script, data, "factor" if is_categorical(data) else "numeric").split()
    linked = np.array(cells, int).reshape(data.shape[1], -1) > 0
    arcs, undirected = (
        data.columns.to_numpy()[np.argwhere(linked & way)] for way in (~linked.T, linked.T)
    )
    return float(elapsed), _marks(frame.columns, arcs, undirected)


def _andrey(name, frame, option, for_categories, for_numbers):
    import andrey

    varying, categorical = _varying(frame), is_categorical(frame)
    data = codes(varying) if categorical else varying.to_numpy(float)
    search, options = (
        getattr(andrey, name),
        {option: for_categories if categorical else for_numbers},
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*may be category codes")  # Scales are meant as numbers.
        elapsed, found = timed(lambda: search(data, **options))
    kept, marks = frame.columns.get_indexer(varying.columns), _marks(frame.columns, (), ())
    marks[np.ix_(kept, kept)] = np.array([0, -1, 1, 2])[found.structure.to_numpy()]
    return elapsed, marks


def andrey_boss(frame):
    return _andrey("boss", frame, "score_func", "local_score_BDeu", "local_score_BIC_from_cov")


def andrey_ges(frame):
    return _andrey("ges", frame, "score_func", "local_score_BDeu", "local_score_BIC_from_cov")


def andrey_pc(frame):
    return _andrey("pc", frame, "indep_test", "gsq", "fisherz")


def _clock_started():
    if "STARTED" in os.environ:
        Path(os.environ["STARTED"]).touch()


def _serve(peer, frame, started, results):
    os.setpgrp()
    gc.freeze()  # Collecting the parent's objects would count against the peer.
    os.environ["STARTED"] = str(started)
    # Some peers allocate the whole product of the levels, which can exhaust the machine.
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + MOST_BYTES,) * 2)
    try:
        results.send(peer(frame))
    except Exception as error:  # PyBNesian's counts overflow from 46,341 rows, for instance.
        print(f"{peer.__name__} failed: {str(error)[:60]}", flush=True)


def within(limit, peer, frame):
    """The peer's result; (limit, None) if still running after `limit` s; (inf, None) on a crash."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        started = Path(folder, "started")
        process = context.Process(target=_serve, args=(peer, frame, started, sender))
        process.start()
        sender.close()
        while process.is_alive() and not started.exists():
            time.sleep(0.01)
        try:
            result = receiver.recv() if receiver.poll(limit + 0.1) else (limit, None)
        except EOFError:
            result = math.inf, None
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.join()
    return result
