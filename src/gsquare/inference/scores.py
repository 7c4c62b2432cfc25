"""Scores for the levels of X and of Y.

They depend only on the strata's margins, which the null holds fixed, so choosing them from the
data costs no validity. A side's `scores` have a row for each level's id.
"""

from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints, kernel
from gsquare.counting.strata import lines_at, stratum_at

MOST_IDS = 2**16  # A side with more gets no scores.
MOST_CONTRASTS = 8  # Of one side. More would see finer effects, at a cost that is their square.
# The columns of `scores`. The last two are each the first of `MOST_CONTRASTS`.
TOTAL, _NEXT, SCORE, CONTRASTS = range(4)
CENTRED = CONTRASTS + MOST_CONTRASTS

_ITERATIONS = 3  # Any number is valid. More come closer to the axis, at one pass each.
_SHRINKAGE = 5.0  # Rows at the mean added to each level, or the rarest would set the axis.
# A scale's end levels are open-ended, so their rows lie further out than one step. This much more
# gains about 3% of the information when a normal variable lies behind the scale, and loses about
# 1% when the effect is linear in the ranks.
_END_STRETCH = 0.5
_ROUNDING = 1e-9
_NONE = -1


class Side(NamedTuple):
    """X or Y, as it occurs in the strata."""

    n_ids: int  # Its ids are below this.
    n_levels: int
    missing: int  # The id of an ordered column's level that has no rank, if that occurs.
    ordered: bool
    scored: bool  # Whether it has a `SCORE`.


def new_scores() -> Floats:
    return np.empty((2, MOST_IDS, CENTRED + MOST_CONTRASTS))


@kernel
def score_side(strata: Ints, side: int, ranks: Ints, scores: Floats) -> Side:
    """Fill `TOTAL` and `SCORE`. `ranks` has each id's place in the order, if there is one."""
    n_ids = n_levels = at = 0
    while at < len(strata):
        totals, ids = lines_at(strata, at, side)
        at = stratum_at(strata, at)[-1]
        for line in range(len(ids)):
            level = ids[line]
            if level >= MOST_IDS or len(ranks) > MOST_IDS:
                return Side(0, 0, _NONE, False, False)
            while n_ids <= level:
                scores[n_ids, TOTAL] = scores[n_ids, SCORE] = 0.0
                n_ids += 1
            n_levels += scores[level, TOTAL] == 0
            scores[level, TOTAL] += totals[line]
    missing, n_ranked = _NONE, 0
    for level in range(min(n_ids, len(ranks))):
        if scores[level, TOTAL] > 0:
            n_ranked += ranks[level] >= 0
            missing = level if ranks[level] < 0 else missing
    if n_ranked > 1:
        _score_by_rank(ranks, n_ids, n_ranked, missing, scores)
        return Side(n_ids, n_levels, missing, True, True)
    if n_levels == 2:
        scores[n_ids - 1, SCORE] = 1.0
    scored = n_levels == 2 or _score_by_axis(strata, side, n_ids, n_levels, scores)
    return Side(n_ids, n_levels, _NONE, False, scored)


@kernel
def _score_by_rank(ranks: Ints, n_ids: int, n_ranked: int, missing: int, scores: Floats) -> None:
    """Space the levels that occur one apart, but for the ends, and give "missing" their mean."""
    for rank in range(len(ranks)):
        scores[rank, _NEXT] = 0.0
    for level in range(n_ids):
        if scores[level, TOTAL] > 0 and level != missing:
            scores[ranks[level], _NEXT] = 1.0
    for rank in range(1, len(ranks)):
        scores[rank, _NEXT] += scores[rank - 1, _NEXT]
    total = weight = 0.0
    stretch = _END_STRETCH if n_ranked > 3 else 0.0  # With fewer, it would only change the unit.
    for level in range(n_ids):
        if scores[level, TOTAL] > 0 and level != missing:
            place = scores[ranks[level], _NEXT]
            scores[level, SCORE] = place + stretch * (int(place == n_ranked) - int(place == 1))
            total += scores[level, TOTAL] * scores[level, SCORE]
            weight += scores[level, TOTAL]
    for level in range(n_ids):
        scores[level, SCORE] = 0.0 if level == missing else scores[level, SCORE] - total / weight


@kernel
def _score_by_axis(strata: Ints, side: int, n_ids: int, n_levels: int, scores: Floats) -> bool:
    """Approach the first correspondence axis of levels against strata, by reciprocal averaging.

    Returns False if the strata do not tell the levels apart.
    """
    if stratum_at(strata, 0)[-1] == len(strata):
        return False
    n_all = _start_axis(strata, side, n_ids, scores)
    for _ in range(_ITERATIONS):
        mean = 0.0
        for level in range(n_ids):
            mean += scores[level, TOTAL] * scores[level, SCORE] / n_all
            scores[level, _NEXT] = 0.0
        at = 0
        while at < len(strata):
            totals, ids = lines_at(strata, at, side)
            n, _rows, _columns, at = stratum_at(strata, at)
            own = mean_of(totals, ids, n, scores, SCORE) - mean
            for line in range(len(ids)):
                scores[ids[line], _NEXT] += totals[line] * own
        low = high = 0.0
        for level in range(n_ids):
            score = scores[level, _NEXT] / (scores[level, TOTAL] + _SHRINKAGE)
            scores[level, SCORE] = score
            low, high = min(low, score), max(high, score)
        if high - low < _ROUNDING * n_levels:
            return False
        for level in range(n_ids):  # One apart on average, as ranks are.
            scores[level, SCORE] *= (n_levels - 1) / (high - low)
    return True


@kernel
def _start_axis(strata: Ints, side: int, n_ids: int, scores: Floats) -> float:
    """Score 1 for the levels that the strata predict best, whatever their labels. Returns n."""
    n_all, at = 0.0, 0
    while at < len(strata):
        totals, ids = lines_at(strata, at, side)
        n, _, _, at = stratum_at(strata, at)
        n_all += n
        for line in range(len(ids)):
            scores[ids[line], SCORE] += float(totals[line]) * totals[line] / n
    best = 0.0
    for level in range(n_ids):
        total = scores[level, TOTAL]
        scores[level, SCORE] = (scores[level, SCORE] - total * total / n_all) / (total + _SHRINKAGE)
        best = max(best, scores[level, SCORE])
    for level in range(n_ids):
        scores[level, SCORE] = 1.0 if scores[level, SCORE] > best - _ROUNDING else 0.0
    return n_all


@kernel
def mean_of(totals: Ints, ids: Ints, n: int, scores: Floats, column: int) -> float:
    total = 0.0
    for line in range(len(ids)):
        total += totals[line] * scores[ids[line], column]
    return total / n


@kernel
def centre(totals: Ints, ids: Ints, n: int, scores: Floats, first: int, count: int) -> None:
    """Fill `CENTRED` with `count` columns from `first`, less their means in this stratum."""
    for k in range(count):
        mean = mean_of(totals, ids, n, scores, first + k)
        for line in range(len(ids)):
            level = ids[line]
            scores[level, CENTRED + k] = scores[level, first + k] - mean


@kernel
def has_scale(side: Side) -> bool:
    """Whether its scores are the natural ones: it has an order, or only two levels."""
    return side.ordered or side.n_levels == 2


@kernel
def choose_contrasts(side: Side, other: Side, scores: Floats) -> int:
    """Fill `CONTRASTS` for the pooled component, and return how many there are."""
    room = MOST_CONTRASTS if has_scale(other) else MOST_CONTRASTS // 2
    n_ranked = side.n_levels - (side.missing != _NONE)
    if has_scale(side):
        degree = 2 if has_scale(other) and n_ranked > 2 else 1
    else:
        degree = 2 if side.scored and side.n_levels - 1 > room else 0
    for level in range(side.n_ids):
        score = scores[level, SCORE]
        scores[level, CONTRASTS], scores[level, CONTRASTS + 1] = score, score * score
    if side.missing != _NONE:
        _indicate(side.missing, side.n_ids, scores, degree)
        return degree + 1
    if has_scale(side):
        return degree
    # The commonest levels get an indicator each. If not all can, ties go in or out together.
    count, ceiling = degree, np.inf
    while count < room:
        largest, ties = 0.0, 0
        for level in range(side.n_ids):
            total = scores[level, TOTAL]
            if largest <= total < ceiling:
                largest, ties = total, ties + 1 if total == largest else 1
        if largest == 0 or (count + ties > room and side.n_levels - 1 > room):
            break
        for level in range(side.n_ids):
            if scores[level, TOTAL] == largest and count < side.n_levels - 1:
                _indicate(level, side.n_ids, scores, count)
                count += 1
        ceiling = largest
    return count


@kernel
def _indicate(chosen: int, n_ids: int, scores: Floats, contrast: int) -> None:
    for level in range(n_ids):
        scores[level, CONTRASTS + contrast] = 1.0 if level == chosen else 0.0
