"""From a file to a picture, with how sure each edge is. Writes election.csv and election.png."""

import pandas as pd
from statsmodels.datasets import anes96

import gsquare

# The 1996 American National Election Study, which is in the public domain.
NAMES = {
    "age": "age",
    "educ": "education",
    "income": "income",
    "TVnews": "TV news",
    "selfLR": "own ideology",
    "ClinLR": "Clinton's ideology",
    "DoleLR": "Dole's ideology",
    "PID": "party",
    "vote": "vote",
}
anes96.load_pandas().data[list(NAMES)].rename(columns=NAMES).to_csv("election.csv", index=False)

survey = pd.read_csv("election.csv")
knowledge = gsquare.Knowledge(tiers=[["age"], ["education"], list(survey)[2:-1], ["vote"]])
test = gsquare.DiscCITest(survey, continuous=["age", "income"])

graph = gsquare.pc(test, knowledge=knowledge)
print(graph)
print(graph.explain("party", "vote"))
graph.plot().savefig("election.png", dpi=130)

print(gsquare.bootstrap(test, n_resamples=20, knowledge=knowledge).to_frame().head(10))
