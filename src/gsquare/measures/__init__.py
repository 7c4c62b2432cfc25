"""Information measures, in bits, on the same tables and results as the tests."""

from gsquare.measures.cross import CrossInformation, Reference, cross_mutual_information
from gsquare.measures.fit import entropy_deficit, goodness_of_fit
from gsquare.measures.series import (
    cross_active_information_storage,
    cross_transfer_entropy,
    transfer_entropy,
)
from gsquare.measures.shannon import (
    entropy,
    mutual_information,
    mutual_information_from_counts,
    total_correlation,
)
from gsquare.measures.superposition import (
    Probabilities,
    kirkwood,
    kirkwood_approximation,
    lancaster_approximation,
    ouroboros,
)
from gsquare.measures.surrogates import (
    BlockTest,
    block_test_cross_mi,
    block_test_difference,
    block_test_mi,
)

__all__ = [
    "BlockTest",
    "CrossInformation",
    "Probabilities",
    "Reference",
    "block_test_cross_mi",
    "block_test_difference",
    "block_test_mi",
    "cross_active_information_storage",
    "cross_mutual_information",
    "cross_transfer_entropy",
    "entropy",
    "entropy_deficit",
    "goodness_of_fit",
    "kirkwood",
    "kirkwood_approximation",
    "lancaster_approximation",
    "mutual_information",
    "mutual_information_from_counts",
    "ouroboros",
    "total_correlation",
    "transfer_entropy",
]
