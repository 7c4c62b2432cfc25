"""causal-learn's PC and FCI, with gsquare as the test, on a real survey.

The 1996 American National Election Study is in the public domain, and comes with statsmodels.
"""

import contextlib
import io

from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from statsmodels.datasets import anes96

from gsquare.plugins.causallearn import GSquare

CATEGORICAL = {
    "TVnews": "tv_news_days",
    "selfLR": "own_ideology",
    "ClinLR": "clinton_ideology",
    "DoleLR": "dole_ideology",
    "PID": "party",
    "educ": "education",
    "income": "income",
    "vote": "vote",
}

survey = anes96.load_pandas().data[list(CATEGORICAL)].rename(columns=CATEGORICAL)
data, names = survey.to_numpy(), list(survey.columns)

cpdag = pc(data, 0.05, indep_test=GSquare, node_names=names, show_progress=False).G
with contextlib.redirect_stdout(io.StringIO()):  # fci prints notes even when told not to.
    pag, _ = fci(data, GSquare, 0.05, node_names=names, show_progress=False)

for title, graph in ("PC", cpdag), ("FCI", pag):
    print(f"{title} on {len(survey)} respondents:")
    for edge in graph.get_graph_edges():
        print(f"  {edge}")
