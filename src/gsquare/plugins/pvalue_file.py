"""P-values kept on disk between runs.

Format version 1 is JSON Lines. The first line is an object with "format", "version", "data" (a
hash of every value) and "options". Each later line is [x, y, z..., p], and is appended as soon as
p is known. A killed process can tear only the line it was writing, and readers skip such lines.
"""

import contextlib
import json
import os
import weakref
from pathlib import Path

_FORMAT = "gsquare p-values"
_VERSION = 1
_LONGEST_HEADER = 1 << 20


class PValueFile:
    """An append-only record of one test's answers. It leaves other files as they are."""

    def __init__(self, path: str | os.PathLike[str], data: str, options: dict[str, str]) -> None:
        self._path = Path(path).expanduser().absolute()
        self._identity = data, options
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._path.open("ab", buffering=0)
        weakref.finalize(self, self._file.close)
        if self._file.tell() == 0:
            header = {"format": _FORMAT, "version": _VERSION, "data": data, "options": options}
            self._file.write(json.dumps(header).encode() + b"\n")

    def __reduce__(self) -> tuple[type["PValueFile"], tuple[Path, str, dict[str, str]]]:
        return PValueFile, (self._path, *self._identity)

    def read(self) -> dict[tuple[int, ...], float]:
        """The stored answers, or an error if the file belongs to anything else."""
        answers = {}
        with self._path.open("rb") as lines:
            self._check(lines.readline(_LONGEST_HEADER))
            for line in lines:
                with contextlib.suppress(ValueError, TypeError):
                    *query, pvalue = json.loads(line)
                    answers[tuple(query)] = float(pvalue)
        return answers

    def append(self, query: tuple[int, ...], pvalue: float) -> None:
        # The newline comes first, to close a line that an earlier run left torn.
        self._file.write(f"\n[{','.join(map(str, query))},{pvalue!r}]".encode())

    def _check(self, line: bytes) -> None:
        try:
            header = json.loads(line)
        except ValueError:
            header = None
        data, options = self._identity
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
