"""Flight and robot logs, read through their formats' own libraries."""
