"""Upper tails on the log scale, so that p-values below 1e-308 still rank."""

import math

from gsquare._jit import kernel

_PRECISION = 1e-14
_LAST_ERFC = 30.0  # A little further out, the normal tail underflows.


@kernel
def log_normal_tail(z: float) -> float:
    """ln P(N(0, 1) ≥ z)."""
    if z < _LAST_ERFC:
        return math.log(math.erfc(z / math.sqrt(2)) / 2)
    return log_gamma_tail(0.5, z * z / 2) - math.log(2)


@kernel
def log_gamma_tail(shape: float, x: float) -> float:
    """ln P(Gamma(shape, 1) ≥ x). A cached kernel cannot call scipy's version."""
    if x <= 0:
        return 0.0
    log_front = shape * math.log(x) - x - math.lgamma(shape)
    if x < shape + 2:  # The power series of the lower tail.
        term = total = 1 / shape
        step = shape
        while term > total * _PRECISION:
            step += 1
            term *= x / step
            total += term
        return math.log1p(-min(total * math.exp(log_front), 1 - 1e-16))
    # Legendre's continued fraction, by Lentz's method.
    base = x + 1 - shape
    upper, lower = math.inf, 1 / base
    fraction, change, step = lower, 0.0, 0.0
    while abs(change - 1) > _PRECISION:
        step += 1
        base += 2
        numerator = step * (shape - step)
        upper, lower = base + numerator / upper, 1 / (base + numerator * lower)
        change = upper * lower
        fraction *= change
    return log_front + math.log(fraction)


@kernel
def log_shifted_gamma_tail(mean: float, variance: float, scale: float, x: float) -> float:
    """ln P(T ≥ x), where T is a gamma variable of this `scale` moved to have these moments.

    Its third cumulant is 2 * scale * variance. With scale = variance / mean it is not moved.
    """
    shape = variance / (scale * scale)
    return log_gamma_tail(shape, shape + (x - mean) / scale)


@kernel
def log_tail_bound(g2: float, dof: float) -> float:
    """An upper bound on ln P(G² ≥ g2) whatever the margins: Chernoff's, for χ² with 3ν."""
    if g2 <= 3 * dof:
        return 0.0
    return (3 * dof * (1 + math.log(g2 / (3 * dof))) - g2) / 2


@kernel
def log_moment_bound(statistic: float, mean: float, variance: float) -> float:
    """Cantelli's upper bound on ln P(T ≥ statistic), with a margin for the moments' own error."""
    excess = max(statistic - mean, 0.0)
    return math.log(min(1.1 * variance / (variance + excess * excess), 1.0))
