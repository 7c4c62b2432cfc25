"""A feature selector for scikit-learn."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from gsquare._checks import check_choice
from gsquare.discovery.constraint.blanket import markov_blanket

# A higher limit would treat more counts as classes, and lose their order. A lower one would give
# an order to more class codes.
_MOST_CLASSES = 20


class MarkovBlanketSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the features that make all others irrelevant to the target.

    Args:
        alpha: About the chance of keeping any unrelated feature.
        max_depth: The largest conditioning set.
        target: "classes" for labels without an order, or "numbers". With "auto", text and up to
            20 distinct whole numbers are classes.
        options: For the test, as a dict. Columns go by name in a DataFrame, else by position.
        n_jobs: Threads; -1 for one on each core.

    Attributes:
        blanket_: The kept features' positions: the target's neighbours, then its spouses.
    """

    def __init__(
        self,
        alpha: float = 0.05,
        max_depth: int | None = None,
        target: str = "auto",
        options: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha, self.max_depth, self.target = alpha, max_depth, target
        self.options, self.n_jobs = options, n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Find the blanket of y. A DataFrame may hold text and categoricals."""
        check_choice("target", self.target, ("auto", "classes", "numbers"))
        if isinstance(X, pd.DataFrame):
            y = validate_data(self, y=y)
            validate_data(self, X, skip_check_array=True)
            check_consistent_length(X, y)
        else:
            X, y = validate_data(self, X, y, ensure_all_finite="allow-nan", ensure_min_samples=2)
        table, name = pd.DataFrame(X).copy(deep=False), "target"
        features: list[Any] = table.columns.tolist()
        while name in features:
            name += "_"
        table[name] = self._column(y)
        options: dict[str, Any] = {"n_jobs": self.n_jobs or 1} | (self.options or {})
        blanket = markov_blanket(table, name, self.alpha, self.max_depth, **options)
        self.blanket_ = np.array([features.index(member) for member in blanket], np.intp)
        return self

    def _column(self, y: NDArray[Any]) -> Any:
        values = pd.Series(y).infer_objects().to_numpy()
        classes = self.target == "classes"
        if self.target == "auto":
            distinct = pd.unique(values)
            classes = values.dtype.kind not in "iuf" or (
                len(distinct) <= _MOST_CLASSES and not np.any(distinct % 1)
            )
        return pd.Categorical(values) if classes else values.astype(float)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.blanket_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
