"""Searches for graphs: PC, FCI and Markov blankets, on any `Tester`."""
