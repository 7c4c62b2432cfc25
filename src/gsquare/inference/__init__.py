"""Tables in, results out: statistics, null distributions and their tails. It knows no rows."""
