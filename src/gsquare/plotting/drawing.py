"""What is to be drawn, and the same in Graphviz's DOT language."""

import math
from typing import NamedTuple

_DOT_ARROWS = {"tail": "none", "arrow": "normal", "circle": "odot"}
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


class Link(NamedTuple):
    source: int
    target: int
    source_mark: str  # "tail", "arrow" or "circle".
    target_mark: str
    bits: float

    @property
    def width(self) -> float:
        """In points."""
        return 1.2 if math.isnan(self.bits) else 0.6 + 3 * math.sqrt(min(max(self.bits, 0), 1))


class Drawing(NamedTuple):
    labels: list[str]
    links: list[Link]


def dot(drawing: Drawing) -> str:
    names = [f'"{label.translate(_DOT_ESCAPES)}"' for label in drawing.labels]
    # Graphviz reads entities in labels, so an ampersand needs a label of its own.
    lines = [f"{n} [label={n.replace('&', '&amp;')}]" if "&" in n else n for n in names]
    lines += [
        f"{names[link.source]} -> {names[link.target]} [dir=both, "
        f"arrowtail={_DOT_ARROWS[link.source_mark]}, arrowhead={_DOT_ARROWS[link.target_mark]}, "
        f"penwidth={link.width:.2f}]"
        for link in drawing.links
    ]
    body = "".join(f"  {line};\n" for line in ["node [shape=box, style=rounded]", *lines])
    return f"digraph {{\n{body}}}\n"
