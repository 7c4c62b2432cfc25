"""A test's options, checked once."""

from dataclasses import dataclass, replace
from typing import Literal

from gsquare._checks import check_choice, check_integer
from gsquare._threads import thread_count
from gsquare.citest.engines.base import Engine
from gsquare.citest.engines.memory import MemoryEngine
from gsquare.citest.engines.partitioned import PartitionedEngine
from gsquare.citest.support import DeclaredDof, Support
from gsquare.counting.counter import Counter
from gsquare.counting.partitioned import PartitionedCounter
from gsquare.counting.tables import Tables
from gsquare.data.codebook import MISSING_POLICIES
from gsquare.data.dataset import Dataset, categorical
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.table import Table
from gsquare.inference.permutation import Permutation

Statistic = Literal["g2", "pearson"]
Calibration = Literal["auto", "chi2", "moments"] | Permutation
SupportOption = Literal["observed", "full"] | Support
Missing = Literal["drop", "category", "raise"]
CACHE_BYTES = 256 << 20
_FEW_COLUMNS = 4


@dataclass(frozen=True)
class Options:
    statistic: Statistic = "g2"
    calibration: Calibration = "auto"
    support: SupportOption = "observed"
    missing: Missing = "drop"
    cache_bytes: int = CACHE_BYTES
    n_jobs: int = -1

    def __post_init__(self) -> None:
        check_choice("statistic", self.statistic, ("g2", "pearson"))
        check_choice("missing", self.missing, MISSING_POLICIES)
        check_integer("cache_bytes", self.cache_bytes, 0)
        thread_count(self.n_jobs)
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

    def describe(self) -> dict[str, str]:
        """The options that can change a p-value."""
        names = "statistic", "calibration", "support", "missing"
        return {name: str(getattr(self, name)) for name in names}

    def for_one_thread(self) -> "Options":
        """The options for one of several tests that run side by side, within one cache limit."""
        return replace(self, n_jobs=1, cache_bytes=self.cache_bytes // thread_count(self.n_jobs))

    def encode(self, table: Table) -> Dataset:
        return Dataset(categorical(table), self.missing, thread_count(self.n_jobs))

    def engine(self, data: Dataset | LazyTable) -> Engine:
        """An engine on rows in memory, or on a lazy table, which is read now and kept in parts."""
        cache_bytes, threads = int(self.cache_bytes), thread_count(self.n_jobs)
        if isinstance(data, Dataset):
            # With no cache and few columns this is a one-off count, which bitmaps would only delay.
            with_bitmaps = cache_bytes > 0 or len(data.names) > _FEW_COLUMNS
            return self._build(MemoryEngine, Counter(data, cache_bytes, with_bitmaps, threads))
        counter = PartitionedCounter(data, self.missing, cache_bytes, threads)
        return self._build(PartitionedEngine, counter)

    def _build(self, kind: type[Engine], counter: Tables) -> Engine:
        calibration, declared = self.calibration, None
        if self.support != "observed":
            support = self.support if isinstance(self.support, Support) else Support()
            calibration, declared = "chi2", DeclaredDof(support, counter)
        pearson = self.statistic == "pearson"
        return kind(counter, pearson, calibration, declared, thread_count(self.n_jobs))
