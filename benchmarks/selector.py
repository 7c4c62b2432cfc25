"""MarkovBlanketSelector against SelectKBest with as many features, in a pipeline."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gsquare.plugins.sklearn import MarkovBlanketSelector


def fitted(selector, X, y):
    return make_pipeline(selector, StandardScaler(), LogisticRegression()).fit(X, y)


if __name__ == "__main__":
    for load in load_wine, load_breast_cancer:
        X, y = load(return_X_y=True)
        rows = []
        for train, test in RepeatedStratifiedKFold(n_repeats=3, random_state=0).split(X, y):
            ours = fitted(MarkovBlanketSelector(), X[train], y[train])
            theirs = fitted(SelectKBest(k=(k := len(ours[0].blanket_))), X[train], y[train])
            rows.append((k, ours.score(X[test], y[test]), theirs.score(X[test], y[test])))
        summary = "{}: {:.1f} features, blanket {:.3f}, SelectKBest {:.3f}"
        print(summary.format(load.__name__, *np.mean(rows, axis=0)), flush=True)
