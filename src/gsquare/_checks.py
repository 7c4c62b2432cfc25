"""Checks on arguments, with errors that say what would work."""

import difflib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real

_MOST_LISTED = 12


def suggest(given: object, choices: Iterable[object]) -> str:
    """A sentence that names the choice nearest to `given`, or lists the choices."""
    by_spelling = {str(choice).casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(given).casefold(), by_spelling, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean {by_spelling[nearest[0]]!r}?"
    listed = [repr(choice) for choice in list(by_spelling.values())[:_MOST_LISTED]]
    return f"Choose from {', '.join(listed)}{', ...' if len(by_spelling) > len(listed) else '.'}"


def check_choice(option: str, given: object, choices: Collection[str]) -> None:
    if not isinstance(given, str) or given not in choices:
        raise ValueError(f"{option}={given!r} is not known. {suggest(given, choices)}")


def check_integer(option: str, given: object, minimum: int) -> int:
    if type(given) is int and given >= minimum:  # The abstract types below are slow to check.
        return given
    whole = isinstance(given, Integral) or (isinstance(given, float) and given.is_integer())
    if isinstance(given, Real) and whole and not isinstance(given, bool) and not given < minimum:
        return int(given)  # type: ignore[call-overload,no-any-return]
    raise ValueError(f"{option} must be a whole number of at least {minimum}, not {given!r}.")


def check_alpha(alpha: object) -> float:
    if isinstance(alpha, Real) and 0 < float(alpha) < 1:
        return float(alpha)
    raise ValueError(f"alpha must be a number between 0 and 1, such as 0.05, not {alpha!r}.")


@contextmanager
def writing(path: object) -> Iterator[None]:
    """Names `path` in the system's errors: that of a full disk names no file."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None


def refuse_unknown_options(unknown: Iterable[str], known: Iterable[str]) -> None:
    for option in unknown:
        raise TypeError(f"There is no option {option!r}. {suggest(option, known)}")
