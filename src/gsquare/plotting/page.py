"""One offline web page around a picture. Names reach it only as SVG text and as JSON."""

import json
from importlib import resources

from gsquare.plotting.drawing import Drawing, visible
from gsquare.plotting.figure import draw, render


def page(drawing: Drawing, explanations: list[str], notes: list[str], legend: bool) -> str:
    svg = render(draw(drawing, legend=legend), "svg").decode()
    svg = svg[svg.index("<svg") : svg.index("<metadata>")] + svg.partition("</metadata>")[2]
    labels = [visible(label) for label in drawing.labels]
    edges = [
        {"ends": link[:2], "title": link.sentence(labels), "text": link.facts() + visible(text)}
        for link, text in zip(drawing.links, explanations, strict=True)
    ]
    data = json.dumps({"nodes": labels, "edges": edges, "notes": notes}).replace("<", "\\u003c")
    template = resources.files("gsquare.plotting").joinpath("page.html").read_text("utf-8")
    head, middle, tail = template.split("@@")
    return head + svg + middle + data + tail
