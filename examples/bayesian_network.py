"""Learn a Bayesian network's structure with gsquare, then fit and query it in pgmpy."""

import numpy as np
import pandas as pd
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork

import gsquare

rng = np.random.default_rng(0)


def happens(chance):
    return rng.random(20_000) < chance


rain = happens(0.3)
sprinkler = happens(0.4)
wet = happens(np.where(rain | sprinkler, 0.9, 0.05))
slippery = happens(np.where(wet, 0.7, 0.02))
garden = pd.DataFrame({"rain": rain, "sprinkler": sprinkler, "wet": wet, "slippery": slippery})

dag = gsquare.pc(garden).to_dag()
print(sorted(dag.edges))
print(gsquare.check_graph(dag, garden))

network = DiscreteBayesianNetwork(dag.edges)
network.add_nodes_from(dag)
network.fit(garden)
print(VariableElimination(network).query(["rain"], {"slippery": True}, show_progress=False))
