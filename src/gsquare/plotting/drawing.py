"""What is to be drawn, and the same in Graphviz's DOT language."""

import math
from typing import NamedTuple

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

    @property
    def width(self) -> float:
        """In points."""
        return 1.2 if math.isnan(self.bits) else 0.6 + 3 * math.sqrt(min(max(self.bits, 0), 1))


class Drawing(NamedTuple):
    labels: list[str]
    links: list[Link]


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
