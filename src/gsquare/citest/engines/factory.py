"""From data and options to a source of tables, and from that to a `Tester`."""

from gsquare.citest.engines.memory import MemoryTester
from gsquare.citest.engines.partitioned import PartitionedTester
from gsquare.citest.engines.recalibrated import DeclaredDofTester, PermutationTester
from gsquare.citest.options import Options
from gsquare.citest.support import DeclaredDof, Support
from gsquare.citest.tester import Tester
from gsquare.counting.counter import Counter
from gsquare.counting.partitioned import PartitionedCounter
from gsquare.data.dataset import Dataset, categorical
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.table import Table
from gsquare.inference.calibrate import CALIBRATIONS, Method
from gsquare.inference.permutation import Permutation

AnyCounter = Counter | PartitionedCounter
# With no cache and so few columns, a table serves one count, which bitmaps would only delay.
_FEW_COLUMNS = 4


def encode(table: Table, options: Options) -> Dataset:
    return Dataset(categorical(table), options.missing, options.threads)


def open_counter(data: Dataset | Table | LazyTable, options: Options) -> AnyCounter:
    """A lazy table is read now: into memory if it fits there, and otherwise into parts."""
    cache_bytes = int(options.cache_bytes)
    if isinstance(data, LazyTable) and not data.fits:
        return PartitionedCounter(data, options.missing, cache_bytes, options.threads)
    data = data if isinstance(data, Dataset) else encode(data.take(), options)
    with_bitmaps = cache_bytes > 0 or len(data.names) > _FEW_COLUMNS
    return Counter(data, cache_bytes, with_bitmaps, options.threads)


def make_tester(counter: AnyCounter, options: Options) -> Tester:
    calibration = options.calibration if options.support == "observed" else "chi2"
    name = "permutation" if isinstance(calibration, Permutation) else calibration
    method = Method(options.statistic == "pearson", CALIBRATIONS.index(name), options.combined)
    tester = (
        MemoryTester(counter, method, options.threads)
        if isinstance(counter, Counter)
        else PartitionedTester(counter, method)
    )
    if isinstance(calibration, Permutation):
        return PermutationTester(tester, calibration, method.pearson, options.threads)
    if options.support != "observed":
        support = options.support if isinstance(options.support, Support) else Support()
        return DeclaredDofTester(tester, DeclaredDof(support, counter))
    return tester
