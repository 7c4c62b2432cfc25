"""Many queries on one table, with the false discovery rate held at 5%.

Of 2,000 simulated genotypes, the first five affect a disease. All of them differ by ancestry, as
the disease does, so a scan that ignores ancestry finds hundreds.
"""

import numpy as np

import gsquare

rng = np.random.default_rng(0)
ancestry = rng.integers(0, 4, 5000)
genotypes = rng.binomial(2, rng.uniform(0.1, 0.5, (2000, 4))[:, ancestry])
risk = -3 + 0.5 * ancestry + 0.5 * genotypes[:5].sum(axis=0)
columns = {f"snp{i}": genotype for i, genotype in enumerate(genotypes)}
columns |= {"ancestry": ancestry, "disease": rng.random(5000) < 1 / (1 + np.exp(-risk))}

test = gsquare.CITest(columns)  # Encode once, then ask as often as you like.
print("Ignoring ancestry:", np.sum(test.scan("disease").adjust("bh") <= 0.05), "discoveries")

results = test.scan("disease", given="ancestry")
hits = results.to_frame()[results.adjust("bh") <= 0.05]
print("Within ancestry:", list(hits["y"]))

follow_up = test.test_many([("disease", snp, ["ancestry", "snp0"]) for snp in hits["y"][1:]])
print(follow_up)
