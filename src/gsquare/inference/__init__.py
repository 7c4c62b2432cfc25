"""Tables in, results out: statistics, null distributions and their tails. Nothing here sees rows."""
