"""Graphs, the rules that orient them, and knowledge about them. It needs no data or search."""
