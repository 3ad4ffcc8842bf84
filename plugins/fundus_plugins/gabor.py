"""Gabor texture features, clustered: the first baseline of Royer et al. (2021)."""

from collections.abc import Iterable
from itertools import product

import cv2
import numpy as np
from pydantic import Field

from fundus_viewer.methods import Array, ClassParameters, Method, Preset, Request, darkest_first, lesion_contrast
from fundus_viewer.methods.toolkit import blur

SHAPE = (256, 256)
ANGLES = np.deg2rad([0, 45, 90, 135])
WAVELENGTHS = 2 * np.sqrt(2) * 2.0 ** np.arange(5)
PAPER_KERNEL_PX = 13
PAPER_SIGMA_PX = 7
"""These three are from the authors' published code."""

SAMPLES = 4000
"""k-means is fitted to so many pixels."""

TEXTURE_WEIGHT = 0.02
"""Against the brightness, in the `quick` preset."""


class GaborParameters(ClassParameters):
    classes: int = Field(default=2, ge=2, le=8, title="Classes")


class GaborKMeans(Method[GaborParameters]):
    """k-means on filter responses; fuzzy c-means memberships of its centres are the probabilities.

    `paper` has four directions at five octaves, a sigmoid, smoothing and the pixel's position, all with equal
    weight. Its kernels are the authors': so small that most of them pass the brightness. `quick` has true
    band-pass filters at the three finest octaves, pools their directions, drops the position, and adds the
    brightness, which such filters cannot see inside a large lesion.
    """

    name = "gabor-kmeans"
    title = "Gabor and k-means"
    summary = "Clusters each image's pixels by texture and brightness."
    version = "3"
    parameters = GaborParameters

    def propose(self, request: Request[GaborParameters]) -> Iterable[Array]:
        for scan in request.each_scan():
            image = lesion_contrast(scan, SHAPE)
            features = _paper_features(image) if request.parameters.preset is Preset.PAPER else _quick_features(image)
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


def _paper_features(image: Array) -> Array:
    size = PAPER_KERNEL_PX, PAPER_KERNEL_PX
    features: list[Array] = list(np.indices(SHAPE))
    for wavelength, angle in product(WAVELENGTHS, ANGLES):
        kernel = cv2.getGaborKernel(size, PAPER_SIGMA_PX, angle, wavelength, gamma=1, psi=0)
        response = cv2.filter2D(image, -1, kernel / (1.5 * kernel.sum())).clip(0, 1)
        features.append(cv2.blur(np.tanh(2 * (response - response.mean())), size))
    return _standardised(np.array(features))


def _quick_features(image: Array) -> Array:
    wavelengths = WAVELENGTHS[:3]
    energies = np.abs(np.tanh(0.25 * 255 * gabor_responses(image, wavelengths)))
    pooled = [blur(bank.mean(axis=0), 0.5 * w) for w, bank in zip(wavelengths, energies, strict=True)]
    return np.array([blur(image, 0.8), *(TEXTURE_WEIGHT * _standardised(np.array(pooled)))])


def _standardised(planes: Array) -> Array:
    centred = planes - planes.mean(axis=(1, 2), keepdims=True)
    spread = planes.std(axis=(1, 2), keepdims=True) + 1e-6
    return np.asarray(centred / spread)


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
