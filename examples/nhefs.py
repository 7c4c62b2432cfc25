"""How much weight do smokers gain by quitting? From a survey to a graph to an estimate.

The data are the NHANES I Epidemiologic Follow-up Study (NHEFS) of the US National Center for Health
Statistics, as prepared by Hernán and Robins for "Causal Inference: What If". They come with the
causaldata package. gsquare chooses what to adjust for, and statsmodels makes the estimate.
"""

import statsmodels.formula.api as smf
from causaldata import nhefs

import gsquare

QUIT, GAIN = "qsmk", "wt82_71"  # Both between 1971 and 1982.
AT_BIRTH = ["age", "race", "sex"]
IN_1971 = ["active", "education", "exercise", "smokeintensity", "smokeyrs", "wt71"]

tiers = [AT_BIRTH, IN_1971, [QUIT], [GAIN]]
data = nhefs.load_pandas().data[[name for tier in tiers for name in tier]]

graph = gsquare.bootstrap(data, 50, knowledge=gsquare.Knowledge(tiers=tiers)).consensus()
edges = graph.to_frame()
edges = edges[edges.target.isin([QUIT, GAIN])]
print(edges[["source", "edge", "target", "frequency", "forward"]].to_string(index=False))
print(graph.explain(QUIT, GAIN))

# The parents of quitting block every back door, if no common cause is hidden. The other parents of
# the gain come before quitting, so they are safe to add, and cover a weak edge that was missed.
adjustment = sorted(set(edges.source) - {QUIT})
print(f"\nAdjusting for: {', '.join(adjustment)}")

continuous = graph.findings.binned
terms = [f"{name} + I({name} ** 2)" if name in continuous else f"C({name})" for name in adjustment]
for title, covariates in ("Unadjusted:", []), ("Adjusted:", terms):
    fit = smf.ols(f"{GAIN} ~ {' + '.join([QUIT, *covariates])}", data).fit(cov_type="HC3")
    low, high = fit.conf_int().loc[QUIT]
    print(f"{title:11} {fit.params[QUIT]:.1f} kg (95% interval {low:.1f} to {high:.1f})")
print("Textbook:   3.5 kg, adjusting for all nine")
