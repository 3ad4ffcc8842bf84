"""The public interface for methods. docs/writing-a-method.md shows how to use it."""

from fundus_viewer.arrays import Affine, Array, Mask, Pixels, Point
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.field import Field
from fundus_viewer.imaging.illumination import lesion_contrast
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.learning.model import Card, Model
from fundus_viewer.learning.training import Training
from fundus_viewer.methods.classes import darkest_first, lesion_classes
from fundus_viewer.methods.inspection import Inspection, Inspector
from fundus_viewer.methods.interface import (
    ClassParameters,
    Click,
    Example,
    Method,
    Parameters,
    PresetParameters,
    Prompts,
    Request,
)
from fundus_viewer.study.terms import Eye, Modality, Preset, Target

__all__ = [
    "Affine",
    "Array",
    "Card",
    "ClassParameters",
    "Click",
    "Example",
    "Eye",
    "Field",
    "Inspection",
    "Inspector",
    "Mask",
    "Method",
    "Modality",
    "Model",
    "Parameters",
    "Pixels",
    "Point",
    "Preset",
    "PresetParameters",
    "Prompts",
    "Request",
    "Scan",
    "Target",
    "Training",
    "UserError",
    "darkest_first",
    "lesion_classes",
    "lesion_contrast",
]
