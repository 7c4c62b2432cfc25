"""The `gsquare` command."""
