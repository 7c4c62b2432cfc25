"""The phase that rests on a score: likely sets of parents, then the best order of the nodes."""
