"""Ways to answer batches of queries, one for each place that the rows can be in."""
