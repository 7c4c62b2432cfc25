"""Features of real tables that mislead a search, and what is done about each."""
