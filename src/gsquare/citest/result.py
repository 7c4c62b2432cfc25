"""What a test returns: `Result` for one, `Results` for many."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from gsquare._checks import check_alpha, check_choice, check_integer
from gsquare._jit import Floats, Ints
from gsquare.citest.outcomes import Outcomes
from gsquare.inference.calibrate import CALIBRATIONS, COMPONENTS, OUTCOME

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Adjustment = Literal["bh", "by", "holm", "bonferroni"]
_NAMED_HITS = 10  # Discoveries labelled on a Manhattan plot. More labels would overlap.
_SHOWN = 30  # Rows in the repr of `Results`, which is about one screen.


@dataclass(frozen=True, slots=True)
class Result:
    """The outcome of one test.

    Attributes:
        statistic: G², or Pearson's X².
        dof: The degrees of freedom ν.
        pvalue: The null probability of evidence at least this strong.
        log_pvalue: Its natural logarithm, finite even where `pvalue` underflows to 0.
        bits: The plug-in information, G² / (2 n ln 2).
        bits_corrected: `bits` less its null mean. It can be negative.
        z_dn: The statistic less `null_mean`, in null standard deviations.
        z_cdf: The standard normal score with the same p-value.
        n: The rows used, or their total weight.
        null_mean: The statistic's mean under the null.
        null_var: Its variance under the null.
        calibration: How `statistic` got its own p: "chi2", "moments", "exact" or "permutation".
        informative: False if the data could not have shown dependence; p is then 1.
        component: The part of the test that gave p: "trend", "pooled" or "table".
        sign: The trend's direction, 1 or -1; 0 if a side has no order or no trend was tested.
        n_informative: The rows in strata that could show dependence.
    """

    statistic: float
    dof: int
    pvalue: float
    log_pvalue: float
    bits: float
    bits_corrected: float
    z_dn: float
    z_cdf: float
    n: int
    null_mean: float
    null_var: float
    calibration: str
    informative: bool
    component: str
    sign: int
    n_informative: int


_FIELDS = tuple(each.name for each in fields(Result))


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """Many tests: the fields of `Result` as arrays, and in `queries` what each one tested."""

    statistic: Floats
    dof: NDArray[Any]
    pvalue: Floats
    log_pvalue: Floats
    bits: Floats
    bits_corrected: Floats
    z_dn: Floats
    z_cdf: Floats
    n: Ints
    null_mean: Floats
    null_var: Floats
    calibration: NDArray[np.str_]
    informative: NDArray[np.bool_]
    component: NDArray[np.str_]
    sign: Ints
    n_informative: Ints
    queries: Sequence[tuple[Hashable, Hashable, tuple[Hashable, ...]]] = field(default=())

    def __len__(self) -> int:
        return len(self.pvalue)

    def __getitem__(self, index: int) -> Result:
        return Result(*(getattr(self, name).item(index) for name in _FIELDS))

    def __iter__(self) -> Iterator[Result]:
        return map(Result, *(getattr(self, name).tolist() for name in _FIELDS))

    def __repr__(self) -> str:
        shown = self._frame(np.arange(min(len(self), _SHOWN)))[["x", "y", "z", "pvalue", "bits"]]
        return f"Results of {len(self):,} tests\n{shown}" + "\n..." * (len(self) > _SHOWN)

    def adjust(self, method: Adjustment = "bh") -> Floats:
        """P-values adjusted for the whole batch.

        "bh" (Benjamini–Hochberg) and "by" (Benjamini–Yekutieli, valid under any dependence)
        control the false discovery rate; "holm" and "bonferroni" the chance of any false one.
        """
        check_choice("method", method, ("bh", "by", "holm", "bonferroni"))
        if len(self) and (method == "bh" or method == "by"):
            from scipy.stats import false_discovery_control

            return np.atleast_1d(false_discovery_control(self.pvalue, method=method))
        if method == "bonferroni":
            return np.minimum(self.pvalue * len(self), 1.0)
        order = np.argsort(self.pvalue)
        adjusted = np.empty(len(self))
        adjusted[order] = np.maximum.accumulate(self.pvalue[order] * np.arange(len(self), 0, -1))
        return np.minimum(adjusted, 1.0)

    def to_frame(self) -> "pd.DataFrame":
        """A pandas table with a row for each test: x, y, z, then the fields."""
        return self._frame(np.arange(len(self)))

    def top(self, n: int | None = 10, adjust: Adjustment = "bh") -> "pd.DataFrame":
        """`to_frame` for the `n` smallest p-values, with them `adjusted` for the whole batch."""
        rows = self._ranking()[: n if n is None else check_integer("n", n, 0)]
        return self._frame(rows).assign(adjusted=self.adjust(adjust)[rows])

    def plot_manhattan(
        self,
        groups: Iterable[Hashable] | None = None,
        alpha: float = 0.05,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Each test's -log10 p in order, with names on the strongest discoveries.

        Args:
            groups: A label for each test, such as its chromosome. Neighbouring groups are shaded.
            alpha: The level of the Bonferroni and false-discovery lines.
            ax: Where to draw; by default, a new figure.
        """
        from gsquare.plotting.scans import manhattan

        labels = None if groups is None else list(groups)
        if labels is not None and len(labels) != len(self):
            raise ValueError(
                f"There are {len(labels)} groups for {len(self)} tests: give one each."
            )
        found = int(np.count_nonzero(self.adjust("bh") <= check_alpha(alpha)))
        lines = {f"Bonferroni {alpha:g}": math.log10(max(len(self), 1) / alpha)}
        if found:
            lines[f"FDR {alpha:g}"] = math.log10(len(self) / (alpha * found))
        hits = {i: self.queries[i][1] for i in self._ranking()[: min(found, _NAMED_HITS)].tolist()}
        return manhattan(self.log_pvalue / -math.log(10), hits, lines, labels, ax)

    def plot_qq(self, ax: "Axes | None" = None) -> "Figure":
        """The informative tests' p-values against uniform ones, and their inflation factor λ."""
        from gsquare.plotting.scans import qq

        return qq(self.log_pvalue[self.informative] / -math.log(10), ax)

    def _ranking(self) -> Ints:
        return np.argsort(self.log_pvalue, kind="stable")

    def _frame(self, rows: Ints) -> "pd.DataFrame":
        import pandas as pd

        asked = pd.DataFrame([self.queries[i] for i in rows.tolist()], rows, ["x", "y", "z"])
        return asked.assign(**{name: getattr(self, name)[rows] for name in _FIELDS})


def _derive(outcome: Any) -> dict[str, Any]:
    """The numeric fields of a result, from one outcome or from an array of them."""
    from scipy.special import ndtri_exp

    n, mean, variance = outcome["n"], outcome["null_mean"], outcome["null_var"]
    varies, to_bits = variance > 0, 1 / (2 * math.log(2) * (n + (n == 0)))
    deviation = (variance + (variance == 0)) ** 0.5
    copied = "statistic", "n", "null_mean", "null_var", "sign", "n_informative"
    return {name: outcome[name] for name in copied} | {
        "log_pvalue": outcome["log_p"],
        "bits": outcome["g2"] * to_bits,
        "bits_corrected": (outcome["g2"] - outcome["g2_null_mean"]) * to_bits * varies + 0.0,
        "z_dn": (outcome["statistic"] - mean) / deviation * varies + 0.0,
        "z_cdf": -ndtri_exp(outcome["log_p"]),
        "informative": varies | (outcome["n_informative"] > 0),
    }


def result_from(outcomes: Outcomes) -> Result:
    """The first outcome as a `Result`, with Python numbers in place of numpy's."""
    outcome = dict(zip(OUTCOME.names or (), outcomes.records.item(0), strict=True))
    derived = _derive(outcome)
    derived["z_cdf"] = float(derived["z_cdf"])
    derived["component"] = COMPONENTS[outcome["component"]]
    calibration, pvalue = CALIBRATIONS[outcome["calibration"]], math.exp(outcome["log_p"])
    return Result(dof=int(outcome["dof"]), pvalue=pvalue, calibration=calibration, **derived)


def results_from(outcomes: Outcomes, queries: Sequence[Any]) -> Results:
    dof = outcomes.dof
    return Results(
        dof=dof.astype(np.int64) if dof.max(initial=0) < 2**63 else dof,
        pvalue=np.exp(outcomes.log_p),
        calibration=np.array(CALIBRATIONS)[outcomes.calibration],
        component=np.array(COMPONENTS)[outcomes.component],
        queries=queries,
        **_derive(outcomes.records),
    )
