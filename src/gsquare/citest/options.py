"""A test's options, checked once."""

import functools
from dataclasses import dataclass, replace
from typing import Literal

from gsquare._checks import check_choice, check_integer
from gsquare._threads import thread_count
from gsquare.citest.support import Support
from gsquare.data.codebook import MISSING_POLICIES
from gsquare.inference.permutation import Permutation

Statistic = Literal["auto", "g2", "pearson"]
Calibration = Literal["auto", "chi2", "moments"] | Permutation
SupportOption = Literal["observed", "full"] | Support
Missing = Literal["drop", "category", "raise"]
CACHE_BYTES = 256 << 20


@dataclass(frozen=True)
class Options:
    statistic: Statistic = "auto"
    calibration: Calibration = "auto"
    support: SupportOption = "observed"
    missing: Missing = "drop"
    cache_bytes: int = CACHE_BYTES
    n_jobs: int = -1

    def __post_init__(self) -> None:
        check_choice("statistic", self.statistic, ("auto", "g2", "pearson"))
        check_choice("missing", self.missing, MISSING_POLICIES)
        check_integer("cache_bytes", self.cache_bytes, 0)
        if self.n_jobs != -1:
            check_integer("n_jobs (other than -1)", self.n_jobs, 1)
        if self.calibration in ("permutation", Permutation):
            raise ValueError("For a permutation test, pass calibration=gsquare.Permutation().")
        if not isinstance(self.calibration, Permutation):
            check_choice("calibration", self.calibration, ("auto", "chi2", "moments"))
        if not isinstance(self.support, Support):
            check_choice("support", self.support, ("observed", "full"))
        if self.support != "observed" and self.calibration not in ("auto", "chi2"):
            raise ValueError(
                f"support sets the χ² law's degrees of freedom, but calibration="
                f"{self.calibration!r} conditions on the observed margins and would ignore it. "
                'Use calibration="chi2" or support="observed".'
            )

    @functools.cached_property
    def threads(self) -> int:
        return thread_count(self.n_jobs)

    @property
    def combined(self) -> bool:
        """Whether p combines the three components. Any other calibration or support is G²'s."""
        return self.statistic == self.calibration == "auto" and self.support == "observed"

    def describe(self) -> dict[str, str]:
        """The options that can change a p-value."""
        names = "statistic", "calibration", "support", "missing"
        plain = {} if self.combined or self.statistic != "auto" else {"statistic": "g2"}
        return {name: str(getattr(self, name)) for name in names} | plain

    def for_one_thread(self) -> "Options":
        """The options for one of several tests that run side by side, within one cache limit."""
        return replace(self, n_jobs=1, cache_bytes=self.cache_bytes // self.threads)
