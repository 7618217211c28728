"""What an environment returns, held to what it declared."""

import reprlib
from numbers import Number
from typing import Any

import numpy as np

from ..config.errors import BadInput, NotFinite


def numbers(value: Any, what: str) -> np.ndarray:
    """An array from an array, a number, a list or a torch tensor."""
    try:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        if array.dtype.kind == "O" and all(isinstance(each, Number) for each in array.flat):
            array = array.astype(float)
        if array.dtype.kind in "biuf":
            return array
    except (TypeError, ValueError, OverflowError):
        pass
    raise BadInput(f"The environment returned {reprlib.repr(value)} as {what}. That must be made of real numbers.")


def number(value: Any, what: str) -> float:
    """One number, in however many brackets."""
    if isinstance(value, float | int):
        return value
    if (array := numbers(value, what)).size != 1:
        raise BadInput(f"The environment returned an array of shape {array.shape} as {what}. Return one number.")
    return array.item()


def declared(value: Any, shape: tuple[int, ...], dtype: np.dtype, what: str) -> np.ndarray:
    """`value` in that shape and type, if nothing but axes of length 1 and a float's last digits must change."""
    array = value if type(value) is np.ndarray and value.dtype == dtype else numbers(value, what)
    if array.shape != shape:
        if array.squeeze().shape != tuple(side for side in shape if side != 1):
            raise BadInput(
                f"The environment returned {what} with shape {array.shape}, but observation_space declares {shape}. "
                "Make them agree."
            )
        array = array.reshape(shape)
    if array.dtype == dtype:
        return array
    cast, lost = convert(array, dtype)
    if lost is not None:
        raise BadInput(
            f"The environment returned {lost!s} ({array.dtype}) in {what}, but observation_space declares {dtype}, "
            "which cannot hold that. Declare a type that can, or convert the values in the environment."
        )
    return cast


def convert(array: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, Any]:
    """The array in another type, and the first value which that cannot hold, or None."""
    with np.errstate(all="ignore"):
        cast = array.astype(dtype)
        kept = np.isfinite(cast) if dtype.kind == "f" else cast == array
    if kept.all():
        return cast, None
    if not np.isfinite(array).all():
        raise NotFinite("The environment returned an observation that is NaN or infinite.")
    return cast, array[~kept][0]
