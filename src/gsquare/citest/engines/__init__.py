"""The testers that work on data. `factory` chooses among them."""
