"""Stethos: health management for drones, spacecraft, robots, power systems and medical devices.

Each command has a function of its name here. Some, such as `monitor`, are also packages.
"""

import lazy_loader

__version__ = "0.1.0"

# Each name is imported when it is first used, so that a command loads only what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
