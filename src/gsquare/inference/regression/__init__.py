"""The combined test for queries with a continuous column, from the residuals of regressions."""
