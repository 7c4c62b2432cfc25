"""Adapters for other libraries. Each module imports its host, so `import gsquare` loads none."""
