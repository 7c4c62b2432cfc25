"""Random numbers for kernels, which cannot use numpy's generators without reference counting."""

import numpy as np

from gsquare._jit import Words, kernel


@kernel
def uniform(state: Words) -> float:
    """The next number in (0, 1) from SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return (float((bits ^ bits >> np.uint64(31)) >> np.uint64(12)) + 0.5) / 2.0**52
