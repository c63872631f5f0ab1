"""The `Program`, its saved image, and the C core that runs it."""
