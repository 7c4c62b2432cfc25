"""Slow, obvious versions of what gsquare computes. They share no code with it."""

import itertools
import math
from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np


def strata(data, x, y, z, weights=None, drop=True):
    """One Counter of (x value, y value) for each value of z. NaN is missing."""
    tables = defaultdict(Counter)
    for i, row in enumerate(np.asarray(data).tolist()):
        row = [None if value != value else value for value in row]
        xs, ys, zs = (tuple(row[j] for j in np.atleast_1d(part).astype(int)) for part in (x, y, z))
        weight = 1 if weights is None else int(weights[i])
        if weight and not (drop and None in xs + ys + zs):
            tables[zs][xs, ys] += weight
    return [as_matrix(table) for table in tables.values()]


def as_matrix(table):
    xs, ys = (list(dict.fromkeys(side)) for side in zip(*table, strict=True))
    return [[table[x, y] for y in ys] for x in xs]


def margins(table):
    return [sum(row) for row in table], [sum(column) for column in zip(*table, strict=True)]


def statistic(table, kind="g2"):
    rows, columns = margins(table)
    total = 0.0
    for (i, row), (j, column) in itertools.product(enumerate(rows), enumerate(columns)):
        count, expected = table[i][j], Fraction(row * column, sum(rows))
        if kind == "pearson":
            total += float((count - expected) ** 2 / expected)
        elif count:
            total += 2 * count * math.log(count / expected)
    return total


def dof(table):
    return (len(table) - 1) * (len(table[0]) - 1)


def tables_with(rows, columns):
    """Every table with these margins."""
    if len(rows) == 1:
        yield [list(columns)]
        return
    for start in itertools.product(*(range(min(rows[0], c) + 1) for c in columns[:-1])):
        first = [*start, rows[0] - sum(start)]
        if 0 <= first[-1] <= columns[-1]:
            left = [column - count for column, count in zip(columns, first, strict=True)]
            yield from ([first, *rest] for rest in tables_with(rows[1:], left))


def null_law(rows, columns, kind="g2"):
    """The statistic and the probability of every table with these margins."""
    front = sum(math.lgamma(m + 1) for m in (*rows, *columns)) - math.lgamma(sum(rows) + 1)
    law = [
        (
            statistic(table, kind),
            math.exp(front - sum(math.lgamma(k + 1) for r in table for k in r)),
        )
        for table in tables_with(rows, columns)
    ]
    return np.array(law).T


def null_moments(rows, columns, kind="g2"):
    values, masses = null_law(rows, columns, kind)
    mean = np.average(values, weights=masses)
    return mean, np.average((values - mean) ** 2, weights=masses)


def exact_pvalue(tables, kind="g2"):
    sums, masses = np.zeros(1), np.ones(1)
    for table in tables:
        values, chances = null_law(*margins(table), kind)
        sums, masses = np.add.outer(sums, values).ravel(), np.outer(masses, chances).ravel()
    return masses[sums >= sum(statistic(table, kind) for table in tables) - 1e-8].sum()


def rows_of(tables):
    """Columns x, y, z with a row for each cell of `tables`, and the cells' counts as weights."""
    cells = [
        (i, j, k, count)
        for k, table in enumerate(tables)
        for i, row in enumerate(table)
        for j, count in enumerate(row)
    ]
    return np.array(cells)[:, :3], np.array(cells)[:, 3]


def scale_scores(n_levels):
    """One apart, with the end levels half a step further out."""
    return np.array([-0.5, *range(1, n_levels - 1), n_levels - 0.5])


def excess_and_covariance(tables):
    """Observed less expected counts summed over strata, flattened, and their null covariance."""
    excess = covariance = 0.0
    for table in map(np.array, tables):
        rows, columns, n = table.sum(axis=1), table.sum(axis=0), table.sum()
        if n > 1:
            a, b = (np.diag(totals) - np.outer(totals, totals) / n for totals in (rows, columns))
            excess += (table - np.outer(rows, columns) / n).ravel()
            covariance += np.kron(a, b) / (n - 1)
    return excess, covariance


def mantel_haenszel(tables, x_contrasts, y_contrasts):
    """The generalised statistic and its degrees of freedom. Each contrast is a row."""
    excess, covariance = excess_and_covariance(tables)
    products = np.kron(np.atleast_2d(x_contrasts), np.atleast_2d(y_contrasts))
    excess, covariance = products @ excess, products @ covariance @ products.T
    statistic = excess @ np.linalg.pinv(covariance, 1e-10) @ excess
    return statistic, np.linalg.matrix_rank(covariance, 1e-8)


def stratified_law(tables):
    """Every list of tables with the margins of `tables`, and the probability of each."""
    each = [list(tables_with(*margins(table))) for table in tables]
    lists = np.array(list(itertools.product(*each)))
    ways = np.array([1 / math.prod(map(math.factorial, one.ravel().tolist())) for one in lists])
    return lists, ways / ways.sum()
