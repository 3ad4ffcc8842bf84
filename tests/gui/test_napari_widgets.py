"""The widgets in a stock napari, opened from its menu, with methods that need no network."""

import subprocess
import sys

import napari
import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

from fundus_viewer.methods import Method, Parameters, Target
from fundus_viewer.methods.registry import installed
from tests import plain


class Levels(Method[Parameters]):
    name = title = summary = "levels"
    parameters = Parameters
    evens_light = uses_facts = False

    def propose(self, request):
        for scan in request.each_scan():
            yield np.digitize(255 * scan.view(scan.field.shape), (40, 175)) == np.arange(3)[:, None, None]


class WholeBox(Method[Parameters]):
    name = title = summary = "grabcut"
    target = Target.DISC
    parameters = Parameters

    def propose(self, request):
        left, top, right, bottom = request.prompts.box
        disc = np.zeros(request.scans[0].field.mask.shape)
        disc[top:bottom, left:right] = 1
        yield disc[request.scans[0].field.box][None]


def test_a_scaled_stack_is_outlined_mapped_measured_and_given_a_disc(qtbot, plain_methods, monkeypatch, request):
    def click(control, widget):
        qtbot.mouseClick(control.native, Qt.MouseButton.LeftButton, pos=QPoint(8, control.native.height() // 2))
        qtbot.waitUntil(lambda: not widget.background.busy, timeout=60_000)

    for method in (Levels(), WholeBox()):
        monkeypatch.setitem(installed().methods, method.name, method)
    viewer = napari.Viewer()
    request.addfinalizer(viewer.close)
    _, atrophy = viewer.window.add_plugin_dock_widget("fundus-viewer", "Outline atrophy")
    click(atrophy.run, atrophy)
    assert "open an image first" in atrophy.background.message.value

    stack = np.stack([plain.picture(area, shot=shot) for shot, area in enumerate((3, 6))]).astype(np.uint16) * 257
    mm = plain.UM / 1000
    image = viewer.add_image(stack, name="eye", scale=(1, mm, mm), translate=(0, 5, -2), units=("pixel", "mm", "mm"))
    atrophy.choice.method.value = "levels"
    click(atrophy.run, atrophy)
    assert atrophy.background.message.value == ""
    areas = [float(area.split()[0]) for area in atrophy.table["Area"]]
    assert areas == pytest.approx([3, 6], rel=0.03)
    click(atrophy.classes[2], atrophy)
    assert not viewer.layers["eye · preview"].data.any()
    click(atrophy.classes[2], atrophy)
    click(atrophy.map, atrophy)
    assert [layer.name for layer in viewer.layers] == ["eye", "eye · levels"]
    lesion = viewer.layers[1]
    assert np.allclose(lesion.extent.world, image.extent.world)
    viewer.dims.set_current_step(0, 1)
    assert atrophy.area.value == f"Area in “eye · levels”: {areas[1]:.2f} mm²."
    lesion.fill(np.argwhere(lesion.data)[-1], 0)
    assert "0.00 mm²" in atrophy.area.value
    lesion.undo()
    assert f"{areas[1]:.2f} mm²" in atrophy.area.value

    _, disc = viewer.window.add_plugin_dock_widget("fundus-viewer", "Label the optic disc")
    corners = np.array([[39.5, 59.5], [69.5, 99.5]]) * mm + (5, -2)
    viewer.add_shapes([1000 * corners], shape_type="rectangle", units="µm")
    click(disc.make, disc)
    label = np.argwhere(viewer.layers["eye · disc"].data)
    assert (label.min(axis=0).tolist(), label.max(axis=0).tolist()) == ([1, 40, 60], [1, 69, 99])


def test_training_starts_in_a_process_that_has_drawn_with_opengl():
    """Triton, which torch's optimisers import, and Mesa each bring an LLVM."""
    program = (
        "import napari, torch; from fundus_viewer.learning.loop import Training, begin; viewer = napari.Viewer(); "
        "begin(Training()); torch.optim.SGD([torch.zeros(1)], 1); viewer.close()"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
