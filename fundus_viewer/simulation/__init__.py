"""Simulated eyes with exact outlines: the demo, the tests and the shipped networks' training data."""

from fundus_viewer.simulation.eye import SimulatedEye, SimulatedVisit, random_canvas, random_visit
from fundus_viewer.simulation.texture import Canvas

__all__ = ["Canvas", "SimulatedEye", "SimulatedVisit", "random_canvas", "random_visit"]
