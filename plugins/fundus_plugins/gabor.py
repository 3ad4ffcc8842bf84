"""Gabor texture features, clustered: the first baseline of Royer et al. (2021)."""

from collections.abc import Iterable

import cv2
import numpy as np
from pydantic import Field

from fundus_viewer.methods import Array, ClassParameters, Method, Preset, Request, darkest_first, lesion_contrast
from fundus_viewer.methods.toolkit import blur

SHAPE = (256, 256)
ANGLES = np.deg2rad([0, 45, 90, 135])
SAMPLES = 4000
"""k-means is fitted to so many pixels."""

TEXTURE_WEIGHT = 0.02
"""Against the brightness, in the `quick` preset."""


class GaborParameters(ClassParameters):
    classes: int = Field(default=2, ge=2, le=8, title="Classes")


class GaborKMeans(Method[GaborParameters]):
    """k-means on filter responses; fuzzy c-means memberships of its centres are the probabilities.

    `paper` has four directions at octave wavelengths, a sigmoid, Gaussian smoothing and the pixel's
    position, all with equal weight. `quick` keeps the three finest octaves, pools the directions, drops the
    position and adds the brightness, which band-pass filters cannot see inside a large lesion.
    """

    name = "gabor-kmeans"
    title = "Gabor and k-means"
    summary = "Clusters each image's pixels by texture and brightness."
    parameters = GaborParameters

    def propose(self, request: Request[GaborParameters]) -> Iterable[Array]:
        for scan in request.each_scan():
            image = lesion_contrast(scan, SHAPE)
            features = _features(image, request.parameters.preset)
            yield darkest_first(_memberships(features, request.parameters.classes), image)


def gabor_responses(image: Array, wavelengths: Iterable[float]) -> Array:
    """(wavelengths, angles, rows, columns): the real part of `skimage.filters.gabor` at its default bandwidth.

    Each kernel is a product of a row and a column of complex numbers, so two separable passes give it.
    """
    from skimage.filters import gabor_kernel

    def response(wavelength: float, angle: float) -> Array:
        kernel = gabor_kernel(1 / wavelength, angle)
        y, x = (length // 2 for length in kernel.shape)
        row = kernel[y] / kernel[y, x]
        column = kernel[:, x]
        real, imaginary = (
            cv2.sepFilter2D(image, -1, part(row).copy(), part(column).copy(), borderType=cv2.BORDER_REFLECT)
            for part in (np.real, np.imag)
        )
        return np.asarray(real - imaginary)

    return np.array([[response(wavelength, angle) for angle in ANGLES] for wavelength in wavelengths])


def _features(image: Array, preset: Preset) -> Array:
    wavelengths = 2 * np.sqrt(2) * 2.0 ** np.arange(6 if preset is Preset.PAPER else 3)
    energies = np.abs(np.tanh(0.25 * 255 * gabor_responses(image, wavelengths)))
    if preset is Preset.PAPER:
        smoothed = [blur(e, 0.5 * w) for w, bank in zip(wavelengths, energies, strict=True) for e in bank]
        return _standardised(np.array([*smoothed, *np.indices(SHAPE)]))
    pooled = [blur(bank.mean(axis=0), 0.5 * w) for w, bank in zip(wavelengths, energies, strict=True)]
    return np.array([blur(image, 0.8), *(TEXTURE_WEIGHT * _standardised(np.array(pooled)))])


def _standardised(planes: Array) -> Array:
    centred = planes - planes.mean(axis=(1, 2), keepdims=True)
    return np.asarray(centred / (planes.std(axis=(1, 2), keepdims=True) + 1e-6))


def _memberships(features: Array, classes: int) -> Array:
    from skfuzzy import cmeans_predict

    points = features.reshape(len(features), -1).astype(np.float32)
    some = np.ascontiguousarray(points.T[np.random.default_rng(0).choice(points.shape[1], SAMPLES, replace=False)])
    cv2.setRNGSeed(0)
    until = (cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, 50, 1e-4)
    centres = cv2.kmeans(some, classes, np.empty(0, np.int32), until, 3, cv2.KMEANS_PP_CENTERS)[2]
    even = np.full((classes, points.shape[1]), 1 / classes)  # a start, so that numpy's global seed is left alone
    shares = cmeans_predict(points, centres, m=2, error=0, maxiter=2, init=even)[0]
    return np.asarray(shares.reshape(classes, *SHAPE), np.float32)
