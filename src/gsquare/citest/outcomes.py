"""What a `Tester` finds for a batch of queries."""

import math
from typing import Any, Self

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.inference.calibrate import OUTCOME, Records
from gsquare.inference.tails import log_gamma_tail

_UNKNOWN = np.array([tuple(np.nan if "f" in field[1] else 0 for field in OUTCOME.descr)], OUTCOME)


class Outcomes:
    """Each field of `OUTCOME`, as an array. What a tester does not know is NaN, or a count of 0."""

    log_p: Floats
    statistic: Floats
    dof: Floats
    n: Ints
    n_informative: Ints
    component: Ints
    sign: Ints
    null_mean: Floats
    null_var: Floats
    calibration: Ints
    g2: Floats
    g2_null_mean: Floats

    def __init__(self, records: Records) -> None:
        self.records = records

    @classmethod
    def unknown(cls, count: int) -> Self:
        return cls(_UNKNOWN.repeat(count))

    def __getattr__(self, field: str) -> Any:
        if field not in (OUTCOME.fields or ()):
            raise AttributeError(field)
        view = vars(self)[field] = self.records[field]
        return view

    def __reduce__(self) -> tuple[type[Self], tuple[Records]]:
        return type(self), (self.records,)

    def __setitem__(self, chosen: Any, outcomes: "Outcomes") -> None:
        self.records[chosen] = outcomes.records

    def with_dof(self, dofs: list[float]) -> Self:
        """Refer outcomes that were calibrated by χ² to χ² with other degrees of freedom."""
        self.dof[:] = self.null_mean[:] = self.g2_null_mean[:] = dofs
        self.null_var[:] = 2 * self.dof * (self.null_var > 0)
        self.n_informative[:] *= self.null_var > 0
        tails = zip(dofs, self.statistic.tolist(), self.null_var.tolist(), strict=True)
        self.log_p[:] = [
            log_gamma_tail(dof / 2, x / 2) if varies else 0 for dof, x, varies in tails
        ]
        return self

    @property
    def bits_corrected(self) -> Floats:
        """The conditional mutual information, less its mean under the null."""
        return (self.g2 - self.g2_null_mean) / (2 * math.log(2) * np.maximum(self.n, 1))
