"""What is to be drawn, and the same in Graphviz's DOT language."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

FIRM = 0.8  # The share of resamples below which an edge or an arrow is drawn as unstable.
_DOT_ARROWS = {"tail": "none", "arrow": "normal", "circle": "odot"}
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
_STAND_INS = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\r"}
_STAND_INS |= dict.fromkeys([*range(0xD800, 0xE000), 0xFFFE, 0xFFFF], 0xFFFD)


def visible(name: str) -> str:
    """The name, with a symbol for each character that XML, and so SVG, cannot hold."""
    return name.translate(_STAND_INS)


class Link(NamedTuple):
    source: int
    target: int
    source_mark: str  # "tail", "arrow" or "circle".
    target_mark: str
    bits: float
    sign: int = 0
    frequency: float | None = None
    forward: float | None = None

    @property
    def marks(self) -> tuple[str, str]:
        return self.source_mark, self.target_mark

    @property
    def directed(self) -> bool:
        return self.target_mark == "arrow" != self.source_mark

    @property
    def unstable(self) -> bool:
        return self.frequency is not None and self.frequency < FIRM

    @property
    def unstable_arrow(self) -> bool:
        return self.directed and self.forward is not None and self.forward < FIRM

    def sentence(self, labels: list[str]) -> str:
        left = {"tail": "-", "arrow": "<", "circle": "o"}[self.source_mark]
        right = {"tail": "-", "arrow": ">", "circle": "o"}[self.target_mark]
        return f"{labels[self.source]} {left}-{right} {labels[self.target]}"

    def facts(self) -> str:
        """The link's sign and bootstrap frequencies, as a paragraph."""
        signs = {1: "They rise together.\n", -1: "As one rises, the other falls.\n", 0: ""}
        text = signs[self.sign]
        if self.frequency is not None:
            text += f"The edge is in {self.frequency:.0%} of resamples.\n"
        if self.forward is not None and self.directed:
            text += f"It points this way in {self.forward:.0%} of resamples.\n"
        return text and text + "\n"

    @property
    def width(self) -> float:
        """In points."""
        return 1.2 if math.isnan(self.bits) else 0.6 + 3 * math.sqrt(min(max(self.bits, 0), 1))


class Drawing(NamedTuple):
    labels: list[str]
    links: list[Link]
    tiers: Sequence[tuple[str, list[int]]] = ()  # Titles and nodes, from the top.
    fills: Mapping[int, Any] = {}
    focus: Sequence[int] = ()


def dot(drawing: Drawing) -> str:
    names = [f'"{visible(label).translate(_DOT_ESCAPES)}"' for label in drawing.labels]
    # Graphviz reads entities in labels, and takes a name that starts with % for one of its own.
    lines = [
        f"{n} [label={n.replace('&', '&amp;')}]" if "&" in n or n[1] == "%" else n for n in names
    ]
    lines += [
        f"{names[link.source]} -> {names[link.target]} [dir=both, "
        f"arrowtail={_DOT_ARROWS[link.source_mark]}, arrowhead={_DOT_ARROWS[link.target_mark]}, "
        f"penwidth={link.width:.2f}]"
        for link in drawing.links
    ]
    body = "".join(f"  {line};\n" for line in ["node [shape=box, style=rounded]", *lines])
    return f"digraph {{\n{body}}}\n"
