"""Turns files into tables."""
