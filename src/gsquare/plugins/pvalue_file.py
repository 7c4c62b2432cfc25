"""P-values kept on disk between runs.

The file is JSON Lines. The first line is an object with "format", "version", "data" (a hash of
every value) and "options". Each later line is [x, y, z..., p], and is appended as soon as p is
known. A killed process can truncate only the line it was writing, and readers skip such lines.

A file that holds plain G²'s answers also serves the default test on the same data, whose lines are
{"version": 1, "test": a hash of its own data and options, "answer": [x, y, z..., p]}.
"""

import contextlib
import hashlib
import json
import os
import weakref
from collections.abc import Callable
from pathlib import Path

from gsquare._checks import writing

_FORMAT = "gsquare p-values"
_VERSION = 1
_LONGEST_HEADER = 1 << 20  # Bytes. Stops a large, unrelated file from being read whole.
Fingerprint = tuple[str, dict[str, str]]


class PValueFile:
    """An append-only record of one test's answers. It leaves other files as they are."""

    def __init__(self, path: str | os.PathLike[str], identity: Fingerprint, tag: str = "") -> None:
        self._path = Path(path).expanduser().absolute()
        self._identity, self._tag = identity, tag
        data, options = identity
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._path.open("ab", buffering=0)
        weakref.finalize(self, self._file.close)
        if self._file.tell() == 0:
            header = {"format": _FORMAT, "version": _VERSION, "data": data, "options": options}
            self._write(json.dumps(header).encode() + b"\n")

    def __reduce__(self) -> tuple[type["PValueFile"], tuple[Path, Fingerprint, str]]:
        return PValueFile, (self._path, self._identity, self._tag)

    def read(self, as_plain_g2: Callable[[], Fingerprint]) -> dict[tuple[int, ...], float]:
        """The stored answers, or an error if the file belongs to anything else."""
        answers = {}
        with self._path.open("rb") as lines:
            self._check(lines.readline(_LONGEST_HEADER), as_plain_g2)
            for line in lines:
                with contextlib.suppress(ValueError, TypeError, KeyError):
                    entry = json.loads(line)
                    if (entry["test"] if isinstance(entry, dict) else "") == self._tag:
                        *query, pvalue = entry["answer"] if self._tag else entry
                        answers[tuple(query)] = float(pvalue)
        return answers

    def append(self, query: tuple[int, ...], pvalue: float) -> None:
        entry = f"[{','.join(map(str, query))},{pvalue!r}]"
        if self._tag:
            entry = f'{{"version":{_VERSION},"test":"{self._tag}","answer":{entry}}}'
        # The newline comes first, to close a line that an earlier run left unfinished.
        self._write(f"\n{entry}".encode())

    def _write(self, content: bytes) -> None:
        with writing(self._path):
            while content:  # A disk that is nearly full takes a part, and fails on the rest.
                content = content[self._file.write(content) :]

    def _check(self, line: bytes, as_plain_g2: Callable[[], Fingerprint]) -> None:
        try:
            header = json.loads(line)
            statistic = header["options"]["statistic"]
        except (ValueError, TypeError, KeyError):
            header = statistic = None
        data, options = self._identity
        if (statistic, options["statistic"]) == ("g2", "auto"):
            self._tag = hashlib.sha256(json.dumps(self._identity).encode()).hexdigest()[:16]
            data, options = as_plain_g2()
        if not isinstance(header, dict) or header.get("format") != _FORMAT:
            problem = "is not a gsquare cache"
        elif header.get("version") != _VERSION:
            problem = f"has format version {header.get('version')}, which needs a newer gsquare"
        elif header.get("data") != data:
            problem = "was written for different data"
        elif header.get("options") != options:
            problem = f"was written with different options, {header.get('options')}"
        else:
            return
        raise ValueError(f"{self._path} {problem}. It is unchanged; choose another cache_path.")
