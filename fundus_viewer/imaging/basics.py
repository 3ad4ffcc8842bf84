"""Small image operations that every other module leans on."""

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask, Pixels, Point


def unit_range(pixels: Pixels) -> Array:
    """float32 on [0, 1]. A 16-bit file seldom fills its range, so its brightest pixel is white."""
    white = 255 if pixels.dtype == np.uint8 else max(int(pixels.max()), 1)
    return np.multiply(pixels, 1 / white, dtype=np.float32)


def eight_bit(pixels: Pixels) -> Array:
    return pixels if pixels.dtype == np.uint8 else cv2.convertScaleAbs(unit_range(pixels), alpha=255)


def grey(image: Array) -> Array:
    """The image itself, or the green channel, where vessels and atrophy have most contrast."""
    return image if image.ndim == 2 else image[..., 1]


def resize(image: Array, shape: tuple[int, ...]) -> Array:
    """Resample to (rows, columns): by averaging when shrinking, bilinearly when enlarging."""
    shrinking = shape[0] < image.shape[0] and shape[1] < image.shape[1]
    return cv2.resize(image, shape[1::-1], interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def sample(image: Array, transform: Affine, shape: tuple[int, ...], outside: float | None = 0.0) -> Array:
    """The image of `shape` whose point p shows `image` at `transform` · p.

    Beyond the image's edge it is `outside`, or with None the nearest pixel.
    """
    return cv2.warpAffine(
        image,
        transform[:2],
        shape[1::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT,
        borderValue=(outside or 0.0,) * 4,
    )


def sample_mask(mask: Mask, transform: Affine, shape: tuple[int, ...]) -> Mask:
    return sample(mask.view(np.uint8) * np.uint8(255), transform, shape) > 127


def blur(image: Array, sigma: float) -> Array:
    """Gaussian blur. A wide one is computed at reduced size."""
    if sigma < 8:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    step = sigma / 3
    small = resize(image, (max(round(image.shape[0] / step), 1), max(round(image.shape[1] / step), 1)))
    return resize(cv2.GaussianBlur(small, (0, 0), 3), image.shape)


def blur_within(image: Array, weight: Array, sigma: float) -> Array:
    """The local mean of the pixels that have weight."""
    weight = weight.astype(np.float32)
    return np.asarray(blur(image * weight, sigma) / (blur(weight, sigma) + 1e-6))


def disk(radius: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def erode(mask: Mask, radius: int) -> Mask:
    """Shrink a mask. The image's edge does not eat into it."""
    return cv2.erode(mask.view(np.uint8), disk(radius)).view(bool)


def dilate(mask: Mask, radius: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), disk(radius)).view(bool)


def depth(mask: Mask) -> Array:
    """Each pixel's distance to the nearest one outside the mask or the image."""
    padded = np.pad(mask.view(np.uint8), 1)
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]


def distance_to(mask: Mask) -> Array:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def deepest(mask: Mask) -> Point:
    x, y = cv2.minMaxLoc(depth(mask))[3]
    return x, y


def region_at(mask: Mask, point: Point) -> Mask:
    """The connected part of the mask that holds the point; empty if the point is not on it."""
    x, y = round(point[0]), round(point[1])
    if not (0 <= y < mask.shape[0] and 0 <= x < mask.shape[1] and mask[y, x]):
        return np.zeros_like(mask)
    filled = mask.astype(np.uint8)
    cv2.floodFill(filled, None, (x, y), (2,), flags=8)
    return np.asarray(filled == 2)


def log_ratio(image: Array, inside: Mask) -> Array:
    """(channels, rows, columns): the log of each pixel's ratio to the median inside, and 0 outside.

    It does not depend on exposure, and it is not stretched, so an empty image stays flat.
    """
    channels = np.moveaxis(np.atleast_3d(image), -1, 0)
    if not inside[::2, ::2].any():
        return np.zeros(channels.shape, np.float32)
    medians = np.median(channels[:, ::2, ::2][:, inside[::2, ::2]], axis=1)[:, None, None]
    floor = 0.12 * float(medians.max()) + 1e-3
    return np.asarray(np.log((channels + floor) / (medians + floor)) * inside, np.float32)
