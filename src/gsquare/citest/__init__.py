"""The tests that users call: resolve a query, count, infer."""
