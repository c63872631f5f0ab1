"""CCSDS packets, decoded by an XTCE definition.

`definition` resolves the file's names, and `frames` finds the packets. `layout` follows the
containers once for all packets together, and notes where each parameter lies. `encodings` and
`values` then turn those bits into values, for the parameters in use alone.

What is not understood raises `Unsupported`, which makes the values that depend on it unknown.
`vocabulary` lists all that is understood, so an element or attribute is refused by default.
"""
