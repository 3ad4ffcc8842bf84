"""Widgets for a stock napari. They import no Qt binding, since that napari may use another than ours."""
