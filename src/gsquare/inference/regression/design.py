"""Which features each round of fitting uses. docs/mixed.md gives the reasons.

Round 0 fits X and Y additively. Round 1 tests their residuals, and adds the features that an
additive fit most often lacks. Rounds 2 and 3 are far more flexible, and seldom run.
"""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gsquare.counting import features as op
from gsquare.counting.features import Program
from gsquare.counting.measurements import Shape
from gsquare.data.scales import N_KNOTS

LAST_ROUND = 3
# Limits on the size of a model. Larger models leave less misfit, but time grows as the square of
# the number of features, and each feature costs a degree of freedom.
MOST_FEATURES = 320
_MOST_LINKED = 4  # If X or Y has more responses, their fitted values get no link features.
_MOST_INTERACTING_LEVELS = 8  # A conditioner with more unordered levels gets no interactions.
_MOST_MODIFIERS = 40  # Terms in the test of whether the X-Y association varies with Z.
# Rows needed for each feature. Fewer allow richer fits on small samples, at a cost in power. The
# checking round's figure is divided by the number of smooth conditioners, taken as at least 3.
_ADDITIVE_ROWS, _CHECKING_ROWS, _FLEXIBLE_ROWS = 16, 30, 3
_ROWS_FOR_12_PIECES, _ROWS_FOR_24_PIECES = 2000, 20_000  # The same trade, for a flexible spline.


class Flexibility(NamedTuple):
    pieces: int  # Of each conditioner's spline.
    degree: int  # Of the products of two conditioners.
    link_pieces: int  # Of the spline in each fitted value.
    link_degree: int  # Of the fitted values, in their products with each conditioner.


# Each round uses the first of its choices that has few enough features for the number of rows.
_ADDITIVE = [Flexibility(pieces, 0, 0, 0) for pieces in (3, 1, 0)]
_CHECKING = [Flexibility(*each, 0) for each in ((6, 3, 2), (3, 3, 2), (3, 2, 1), (1, 2, 0))]
_FLEXIBLE = [
    Flexibility(*each)
    for each in (
        (24, 6, 8, 2),
        (12, 6, 6, 2),
        (12, 5, 6, 2),
        (8, 4, 6, 2),
        (8, 3, 6, 2),
        (6, 3, 4, 1),
        (6, 2, 4, 1),
        (3, 2, 3, 0),
    )
]


class Layout(NamedTuple):
    """The positions of a round's outputs, which come in this order:

    1. The constant and the features: `n_features` in all.
    2. X's `x_locations` residuals, then its `x_spreads` (bounded squares of those residuals).
    3. The same for Y.
    4. After round 0, a sum of squares for each of those four blocks.
    5. After round 0, the products of X's and Y's residuals, alone and times each modifier (a
       feature of Z with which their association may vary).
    """

    n_base: int  # The leading features, which stand for the earlier rounds' fit.
    n_features: int
    x_locations: int
    x_spreads: int
    y_locations: int
    y_spreads: int


class Design(NamedTuple):
    program: Program
    layout: Layout


class Query(NamedTuple):
    """The properties of a query that determine its designs."""

    x: tuple[Shape, ...]
    y: tuple[Shape, ...]
    z: tuple[Shape, ...]
    stratified: tuple[bool, ...]  # For each of Z.
    n_rows: int


@functools.lru_cache(4096)
def design_for(query: Query, round_: int) -> Design:
    builder = _Builder(query)
    for earlier in range(round_):
        builder.fit(builder.features(earlier)[1])
    n_base, features = builder.features(round_)
    x, y = builder.responses(with_spreads=round_ > 0)
    extras = builder.squares(x, y) + builder.modified_products(x[0], y[0]) if round_ else []
    outputs = builder.distinct([0, *features, *x[0], *x[1], *y[0], *y[1], *extras])
    slots = [slot for slot, own in zip(builder.z, query.stratified, strict=True) if own]
    arrays = (
        np.array(each, np.int64) for each in (builder.steps, builder.operands, outputs, slots)
    )
    return Design(Program(*arrays), Layout(1 + n_base, 1 + len(features), *map(len, (*x, *y))))


Responses = tuple[list[int], list[int]]  # A side's locations and its spreads.


class _Builder:
    """Builds a program. A feature is identified by its step's index, and is computed only once."""

    def __init__(self, query: Query) -> None:
        self.steps: list[tuple[int, int, int, int]] = [(op.CONSTANT, 0, 0, 0)]
        self.operands: list[int] = []
        self._known: dict[tuple[int, int, int, int], int] = {}
        self._shapes, self._n_rows = (*query.x, *query.y, *query.z), query.n_rows
        self.z = range(len(query.x) + len(query.y), len(self._shapes))
        self._smooth = [slot for slot, own in zip(self.z, query.stratified, strict=True) if not own]
        sides = range(len(query.x)), range(len(query.x), self.z.start)
        # For each response: its column, its own step, and its latest residual and fitted value.
        self._slots = [[slot for slot in side for _ in self._terms(slot)] for side in sides]
        self._raw = [[step for slot in side for step in self._terms(slot)] for side in sides]
        self._residuals = self._raw
        self._fitted: list[int] = []
        self._n_models = 0

    def step(self, operation: int, a: int, b: int = 0, c: int = 0) -> int:
        key = operation, a, b, c
        if key not in self._known:
            self._known[key] = len(self.steps)
            self.steps.append(key)
        return self._known[key]

    def distinct(self, outputs: list[int]) -> list[int]:
        """Outputs are weighted in place, so one that is wanted twice is copied."""
        for i, step in enumerate(outputs):
            if step in outputs[:i]:
                outputs[i] = len(self.steps)
                self.steps.append((op.PRODUCT, step, 0, 0))
        return outputs

    def _products(self, first: Iterable[int], second: Sequence[int]) -> list[int]:
        return [self.step(op.PRODUCT, a, b) for a in first for b in second]

    def _levels(self, slot: int, first: int = 0) -> list[int]:
        return [self.step(op.LEVEL, slot, k) for k in range(first, self._shapes[slot].n_marks)]

    def _terms(self, slot: int) -> list[int]:
        """A column's value and whether it is missing, or else its levels."""
        shape = self._shapes[slot]
        if not shape.ordered:
            return self._levels(slot)
        return [self.step(op.VALUE, slot), *self._levels(slot, shape.n_marks - shape.marks_missing)]

    def _powers(self, step: int, degree: int) -> list[int]:
        powers = [self.step(op.BOUNDED, step)]
        while len(powers) < degree:
            powers += self._products(powers[-1:], powers[:1])
        return powers[:degree]

    def _by_degree(self, slot: int, degree: int) -> list[list[int]]:
        """A conditioner's features of degree 1, 2 and so on, for use in products."""
        shape = self._shapes[slot]
        if not shape.ordered:
            return [self._levels(slot) if shape.n_levels <= _MOST_INTERACTING_LEVELS else []]
        highest = min(degree, shape.n_levels - 1) if shape.n_levels else degree
        linear = self._terms(slot)
        return [linear, *([power] for power in self._powers(linear[0], highest)[1:])]

    def _splines(self, slot: int, pieces: int) -> list[int]:
        shape, value = self._shapes[slot], self.step(op.VALUE, slot)
        if shape.n_levels and pieces >= shape.n_levels - 2:  # Enough to give each level its own.
            pieces = next(k for k in (0, 1, 2, 3, 4, 6, 8, 12, 24) if k >= shape.n_levels - 2)
        bounds = range(0, N_KNOTS, (N_KNOTS - 1) // pieces) if pieces else ()
        splines = [self.step(op.SPLINE, value, *ends) for ends in itertools.pairwise(bounds)]
        return [value, *self._levels(slot), *splines]

    def _list(self, flexibility: Flexibility) -> list[int]:
        pieces, degree, link_pieces, link_degree = flexibility
        listed = [step for slot in self._smooth for step in self._splines(slot, pieces)]
        for first, second in itertools.combinations(self.z if degree else (), 2):
            if first in self._smooth or second in self._smooth:
                terms = (
                    enumerate(self._by_degree(slot, degree - 1), 1) for slot in (first, second)
                )
                for (i, a), (j, b) in itertools.product(*terms):
                    listed += self._products(a, b) if i + j <= degree else []
        # With one conditioner, its own spline can follow any link that is not sharp.
        for fitted in self._fitted if link_degree or len(self.z) > 1 else ():
            listed += [self.step(op.LINK, fitted, k, link_pieces) for k in range(link_pieces)]
            if link_degree:
                listed += self._products(self._powers(fitted, link_degree), self._modifiers())
        return listed

    def _modifiers(self) -> list[int]:
        return [step for slot in self.z for steps in self._by_degree(slot, 2) for step in steps]

    def _richest(self, choices: list[Flexibility], budget: float) -> list[int]:
        for flexibility in choices:
            n_steps = len(self.steps)
            if len(listed := self._list(flexibility)) <= min(budget, MOST_FEATURES):
                return listed
            for key in self.steps[n_steps:]:
                del self._known[key]
            del self.steps[n_steps:]
        return self._list(_ADDITIVE[-1])

    def features(self, round_: int) -> tuple[int, list[int]]:
        """The number of base features, and all the round's features with the base ones first."""
        n = self._n_rows
        if round_ <= 1 or not self._smooth:
            base = self._richest(_ADDITIVE, n / _ADDITIVE_ROWS)
            # Each feature costs a degree of freedom, which matters most with few conditioners.
            budget = n * max(len(self._smooth), 3) / _CHECKING_ROWS
            new = self._richest(_CHECKING, budget) if round_ and self._smooth else []
        else:
            base = self._richest(_ADDITIVE, n / _ADDITIVE_ROWS) + self._fitted
            finest = 8 if n < _ROWS_FOR_12_PIECES else 12 if n < _ROWS_FOR_24_PIECES else 24
            choices = [each for each in _FLEXIBLE if each.pieces <= finest]
            new = self._richest(choices, n / _FLEXIBLE_ROWS)
        return len(base), list(dict.fromkeys(base + self._without_spanned(new, base)))

    def _without_spanned(self, new: list[int], base: list[int]) -> list[int]:
        """Drop the fine spline pieces that are linear combinations of the other pieces."""
        coarse = {self.steps[step] for step in base if self.steps[step][0] == op.SPLINE}

        def spanned(step: tuple[int, int, int, int]) -> bool:
            return any(
                step[:3] == each[:3] and (each[3] - each[2]) % (step[3] - step[2]) == 0
                for each in coarse
            )

        return [step for step in new if not spanned(self.steps[step])]

    def _model(self, terms: list[int]) -> int:
        start, self._n_models = len(self.operands), self._n_models + 1
        self.operands += terms
        return self.step(op.LINEAR, self._n_models - 1, start, len(self.operands))

    def fit(self, features: list[int]) -> None:
        """Add two linear models for each response: its residual and its fitted value."""
        residuals, self._fitted = list[list[int]](), []
        for raw, latest in zip(self._raw, self._residuals, strict=True):
            residuals.append([])
            for own, response in zip(raw, latest, strict=True):
                residuals[-1].append(self._model([response, *features]))
                if self._smooth and len(raw) <= _MOST_LINKED:
                    self._fitted.append(self._model([own, residuals[-1][-1]]))
                else:
                    self._n_models += 1
        self._residuals = residuals

    def responses(self, with_spreads: bool) -> tuple[Responses, Responses]:
        sides = []
        for slots, raw, residuals in zip(self._slots, self._raw, self._residuals, strict=True):
            spreads = [
                self.step(op.SPREAD, residual)
                for slot, own, residual in zip(slots, raw, residuals, strict=True)
                if with_spreads and self.steps[own][0] == op.VALUE
                if self._shapes[slot].n_levels not in (1, 2)
            ]
            sides.append((residuals, spreads))
        return sides[0], sides[1]

    def squares(self, x: Responses, y: Responses) -> list[int]:
        def total(steps: list[int]) -> int:
            squares = (self.step(op.PRODUCT, step, step) for step in steps)
            return functools.reduce(functools.partial(self.step, op.SUM), squares) if steps else 0

        return [total(steps) for steps in (*x, *y)]

    def modified_products(self, x: list[int], y: list[int]) -> list[int]:
        """Residual products, alone and times each modifier.

        There are none if all the conditioners are discrete, as the contingency table covers that.
        """
        if all(self._shapes[slot].n_levels for slot in self.z):
            return []
        modifiers = self._modifiers()
        if len(x) * len(y) * len(modifiers) > _MOST_MODIFIERS:
            return []
        products = self._products(x, y)
        return products + self._products(products, modifiers)
