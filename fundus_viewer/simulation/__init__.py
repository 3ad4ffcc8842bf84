"""Simulated eyes with exact outlines: the demo, the tests and the shipped networks' training data."""

from fundus_viewer.simulation.clinic import ClinicEye, clinic_canvas
from fundus_viewer.simulation.eye import NO_LESION, SimulatedEye, SimulatedVisit, random_canvas, random_visit
from fundus_viewer.simulation.photographs import Photograph
from fundus_viewer.simulation.texture import Canvas

__all__ = [
    "NO_LESION",
    "Canvas",
    "ClinicEye",
    "Photograph",
    "SimulatedEye",
    "SimulatedVisit",
    "clinic_canvas",
    "random_canvas",
    "random_visit",
]
