"""Which of an array's axes are a picture's height and width."""

import math

Shape = tuple[int, ...]

MIN_IMAGE_SIDE = 5
CLEAR_LEAD = 1.5  # the chosen axes must be this much nearer to a square than the next, or the user is told


def image_shape(shape: Shape, height_axis: int) -> tuple[int, int, int]:
    """Height, width and channels."""
    height, width = shape[height_axis : height_axis + 2]
    return height, width, math.prod(shape) // (height * width)


def _oblong(shape: Shape, axis: int) -> float:
    return max(shape[axis : axis + 2]) / min(shape[axis : axis + 2])


def likely_axes(shape: Shape) -> list[int]:
    """The axes that could be a picture's height, the likeliest first.

    Of three axes the smaller end holds the channels, unless just one pair is square. Of more, the squarest pair is the
    picture. On a tie, channels come last.
    """
    axes = [axis for axis in range(len(shape) - 1) if min(shape[axis : axis + 2]) >= MIN_IMAGE_SIDE]
    if len(shape) == 3:
        return sorted(axes, key=lambda axis: (shape[axis] != shape[axis + 1], axis != (shape[0] < shape[2])))
    return sorted(axes, key=lambda axis: (_oblong(shape, axis), axis != len(shape) - 3))


def first_release_axes(shape: Shape) -> list[int]:
    return likely_axes(shape)[:1] if len(shape) <= 3 else []


def doubts(name: str, shape: Shape, axes: list[int]) -> list[str]:
    if len(axes) < 2 or _oblong(shape, axes[1]) >= CLEAR_LEAD * _oblong(shape, axes[0]):
        return []
    height, width, channels = image_shape(shape, axes[0])
    other = "channels-last" if axes[0] == len(shape) - 2 else "channels-first"
    return [
        f"The shape of {name}, {shape}, is ambiguous. It is read as {height}x{width} with {channels} channels. "
        f"If that is wrong, use --set readings.{name}={other}."
    ]
