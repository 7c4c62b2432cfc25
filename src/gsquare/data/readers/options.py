"""The user's options for reading a file, and how error messages spell them."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from gsquare._names import Columns, Names


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `gsquare.read`. None means detect it, and raise if that is ambiguous."""

    sep: str | None = None
    header: int | None = None  # Counted from 1 among the rows that are not empty; 0 for none.
    na: Sequence[str] = ()
    categorical: Columns = ()
    continuous: Columns = ()
    decimal: str | None = None
    case: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    keep: Sequence[str] = ()
    from_command: bool = False

    def __post_init__(self) -> None:
        for name, choices in ("decimal", (".", ",")), ("case", ("ignore", "keep")):
            if getattr(self, name) not in (None, *choices):
                raise ValueError(f"Expected {name} in {choices}, not {getattr(self, name)!r}.")
        if self.header is not None and not (isinstance(self.header, int) and self.header >= 0):
            raise ValueError(f"Expected header as True, False or a row number: {self.header!r}.")

    def hint(self, keyword: str, value: object) -> str:
        """An option as this user would type it."""
        if self.from_command:
            return f"--{keyword} {int(value) if value is False else shlex.quote(str(value))}"
        return f"gsquare.read(..., {keyword}={value!r})"

    def named(self, keyword: str, names: Sequence[str]) -> set[str]:
        """The columns that `categorical` or `continuous` names."""
        return {names[j] for j in Names(names).find_all(getattr(self, keyword))}
