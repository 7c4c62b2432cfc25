"""The phases that rest on tests of independence alone."""
