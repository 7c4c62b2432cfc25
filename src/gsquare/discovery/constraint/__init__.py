"""The phases of a search that use only independence tests."""
