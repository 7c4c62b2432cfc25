"""Column subsets in, contingency tables out. Nothing here knows any statistics."""
