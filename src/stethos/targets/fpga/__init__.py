"""A monitor processor for FPGAs, and the compiler from a `Program` to its instructions."""
