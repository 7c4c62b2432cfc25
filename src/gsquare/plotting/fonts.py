"""Finds installed fonts for the characters that matplotlib's own font lacks."""

from collections.abc import Iterable

import matplotlib as mpl
from matplotlib import font_manager


def families(texts: Iterable[str]) -> list[str]:
    """The configured font families, then as many others as the texts need."""
    chosen = list(mpl.rcParams["font.family"])
    missing = {ord(letter) for text in texts for letter in text}
    missing -= _glyphs(font_manager.findfont(font_manager.FontProperties()))
    if not missing:
        return chosen
    manager = font_manager.fontManager
    known = {font.fname for font in manager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - known):  # Newer than its cache.
        try:
            manager.addfont(path)
        except (OSError, RuntimeError, ValueError):
            continue
    for font in sorted(manager.ttflist, key=lambda font: (font.weight != 400, font.name)):
        # Last Resort has a placeholder for every character.
        if missing and font.style == "normal" and not font.name.startswith("Last Resort"):
            found = missing & _glyphs(font.fname)
            chosen += [font.name] * bool(found)
            missing -= found
    return chosen


def _glyphs(path: str) -> set[int]:
    try:
        return set(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError):
        return set()
