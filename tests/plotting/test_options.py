import itertools
import warnings

import networkx as nx
import pytest
from matplotlib import font_manager
from matplotlib.colors import to_hex

from gsquare import Edge, Graph, Knowledge
from gsquare.plotting.figure import render

ARCS = [Edge(a, b, -1, 1) for a, b in ("ab", "bc", "dc", "ce")]
SMALL = Graph("abcdef", "cpdag", ARCS)


def random_graph(n_nodes, n_edges):
    pairs = nx.gnm_random_graph(n_nodes, n_edges, seed=0).edges
    return Graph(range(n_nodes), "cpdag", [Edge(*sorted(pair), -1, 1) for pair in pairs])


def parts(figure):
    return {artist.get_gid(): artist for artist in figure.axes[0].get_children()}


def test_signs_and_doubts_show_and_the_legend_names_them():
    firm = Edge("a", "b", -1, 1, sign=1, frequency=1.0, forward=0.8)
    weak = Edge("b", "c", -1, 1, sign=-1, frequency=0.6, forward=0.4)
    graph = Graph("abc", "cpdag", [firm, weak])
    figure = graph.plot()
    drawn = parts(figure)
    assert to_hex(drawn["edge-0"].get_edgecolor()) != to_hex(drawn["edge-1"].get_edgecolor())
    assert [drawn[f"edge-{i}"].get_linestyle() == "solid" for i in (0, 1)] == [True, False]
    heads = [to_hex(drawn[f"edge-{i}-end1"].get_facecolor()) for i in (0, 1)]
    assert heads[0] != heads[1] == "#ffffff"
    assert len(figure.axes[0].get_legend().texts) == 4
    assert graph.plot(legend=False).axes[0].get_legend() is None


def test_focus_labels_and_colours():
    figure = SMALL.plot(focus="b", labels={"a": "Age", "f": "Unseen"}, colors={"d": "navy"})
    assert [text.get_text() for text in figure.axes[0].texts] == ["Age", "b", "c", "d"]
    assert to_hex(parts(figure)["node-3"].get_facecolor()) == "#000080"
    assert parts(figure)["node-3-label"].get_color() == "white"


@pytest.mark.parametrize(("n", "n_edges"), [(8, 0), (8, 7), (10, 45), (50, 125), (60, 0)])
@pytest.mark.parametrize("form", [list, lambda t: Knowledge(tiers=t), lambda t: dict(enumerate(t))])
def test_tiers_are_in_order_even_against_the_arrows(n, n_edges, form):
    tiers = [[n - 1], list(range(3, n - 1)), [0, 1]]
    drawn = parts(random_graph(n, n_edges).plot(tiers=form(tiers)))
    boxes = [drawn[f"node-{i}"].get_bbox() for i in range(n)]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    for above, below in itertools.pairwise(tiers):
        assert min(boxes[i].y0 for i in above) > max(boxes[i].y1 for i in below)


def test_a_dense_graph_is_compact_repeatable_and_its_edges_miss_the_boxes():
    graph = random_graph(50, 125)
    figure = graph.plot()
    assert max(figure.get_size_inches()) < 16
    drawn, hits = parts(figure), 0
    for i, edge in enumerate(graph.edges):
        others = set(graph.names) - {edge.source, edge.target}
        ((curve, _),) = list(drawn[f"edge-{i}"].get_path().iter_bezier())[1:]
        points = curve([t / 100 for t in range(101)])
        hits += any(drawn[f"node-{n}"].get_bbox().count_contains(points) for n in others)
    assert hits <= 2
    assert render(figure, "svg") == render(graph.plot(), "svg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"focus": "z"}, "no column 'z'"),
        ({"labels": ["A"]}, "must be a dict"),
        ({"colors": {"a": "bleu"}}, "not a colour"),
        ({"tiers": [["a"], ["a", "b"]]}, "name it once"),
        ({"tiers": "ab"}, "list of groups"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        SMALL.plot(**options)


def test_a_font_is_found_for_a_glyph_that_the_default_lacks():
    name = "\N{MATHEMATICAL SCRIPT CAPITAL A}"  # In STIX, which comes with matplotlib.
    default = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    assert ord(name) not in default.get_charmap()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        render(Graph([name], "cpdag", []).plot(), "png")
