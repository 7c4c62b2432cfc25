"""Tables that stay in files or on a cluster, and are read by blocks of columns or of rows."""
