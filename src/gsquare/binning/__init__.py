"""Continuous columns to categories."""
