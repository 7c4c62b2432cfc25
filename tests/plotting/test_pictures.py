import itertools
import json
from xml.etree import ElementTree

import networkx as nx
import pydot
import pytest
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyBboxPatch, Polygon

import gsquare
from benchmarks import networks

AWKWARD = ["<b>&amp;</b>", 'say "hi"\\', "$5 or $6", "a -> b;"]


def test_boxes_do_not_overlap_and_arrows_point_down():
    graph = gsquare.pc(networks.load("alarm").frame(3000))
    (ax,) = graph.plot().axes
    boxes = [patch.get_bbox() for patch in ax.patches if isinstance(patch, FancyBboxPatch)]
    assert len(boxes) == 37
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    for edge in graph.edges:
        source, target = (boxes[graph.names.index(end)] for end in (edge.source, edge.target))
        assert edge.symbol != "-->" or source.y0 > target.y1


def test_each_mark_of_a_pag_is_drawn_on_the_given_axes():
    graph = gsquare.fci(gsquare.Oracle(nx.DiGraph([("a", "c"), ("b", "c"), ("c", "d")])))
    ax = Figure().subplots()
    graph.plot(ax)
    assert [sum(isinstance(p, kind) for p in ax.patches) for kind in (Circle, Polygon)] == [2, 3]


@pytest.mark.parametrize("linked", [True, False])
def test_names_stay_text_in_svg(linked):
    dag = nx.path_graph(AWKWARD, nx.DiGraph) if linked else nx.empty_graph(AWKWARD, nx.DiGraph)
    svg = ElementTree.fromstring(gsquare.pc(gsquare.Oracle(dag))._repr_svg_())
    assert [text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")] == AWKWARD


def test_names_stay_text_in_dot():
    (parsed,) = pydot.graph_from_dot_data(
        gsquare.pc(gsquare.Oracle(nx.path_graph(AWKWARD, nx.DiGraph))).to_dot()
    )
    ends = [(edge.get_source(), edge.get_destination()) for edge in parsed.get_edges()]
    assert ends[1:] == [(r'"say \"hi\"\\"', '"$5 or $6"'), ('"$5 or $6"', '"a -> b;"')]
    assert parsed.get_nodes()[1].get_label() == '"<b>&amp;amp;</b>"'


def test_the_page_holds_the_search_s_explanations():
    graph = gsquare.fci(gsquare.Oracle(nx.DiGraph([("a", "c"), ("b", "c"), ("c", "d")])))
    data = graph.to_html(focus="d").partition('id="data">')[2].partition("</script>")[0]
    assert [edge["text"] for edge in json.loads(data)["edges"]] == [graph.explain("c", "d")]
