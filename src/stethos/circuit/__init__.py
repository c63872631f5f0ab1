"""Combinational circuits: their formats, simulation and propositional encoding."""

from stethos.circuit.gates import FAULTY, STUCK_AT, Gate
from stethos.circuit.netlist import Netlist

__all__ = ["FAULTY", "STUCK_AT", "Gate", "Netlist"]
