"""Diagnosis of a physical system from its equations.

`reading` gives the equations as SymPy expressions, and `structure` finds the sets of them that are
redundant. `residuals` solves each such set down to one test on the signals, `fitting` makes those
tests quiet on healthy logs, and `text` writes the best as an ordinary detector.
"""
