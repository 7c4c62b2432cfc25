"""The API reference lists every public name, with the signature that it really has."""

import functools
import inspect
import re
from pathlib import Path

import gsquare
from gsquare import measures

PAGE = (Path(__file__).parent.parent / "docs/api.md").read_text("utf-8")
PUBLIC = {name: getattr(home, name) for home in (gsquare, measures) for name in home.__all__}


def test_every_public_name_is_listed():
    assert [name for name in PUBLIC if not re.search(rf"`{name}\b", PAGE)] == []


def test_signatures_are_the_real_ones():
    calls = dict(re.findall(r"`([\w.]+)(\(.*?\))`", PAGE))
    del calls["help"], calls["test"]
    for path, listed in calls.items():
        name, *members = path.split(".")
        parameters = inspect.signature(functools.reduce(getattr, members, PUBLIC[name])).parameters
        shown = [
            parameter.replace(annotation=parameter.empty)
            for parameter in parameters.values()
            if parameter.name not in ("self", "unknown")
        ]
        assert listed == str(inspect.Signature(shown)), path
