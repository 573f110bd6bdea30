"""Turns Python's operators, NumPy's functions and traced functions into the code of a map step."""
