"""The approaches of DXF's competition, for any plant.

These are our versions, from the paper's descriptions, and not the competitors' programs. None uses
the default's estimator. They share the averaging of readings (`window`) and the naming of a blamed
part's mode (`modes`). Each detects and isolates by its own means.
"""
