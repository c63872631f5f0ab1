"""The same monitor as embedded C, on an FPGA, and in Octave."""
