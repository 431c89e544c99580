"""Checks of a scorer's saved arrays. Kernels do not check their indices, so nothing unchecked may reach one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError

Arrays = Mapping[str, NDArray[Any]]


def stored(arrays: Arrays, name: str, dtype: type[np.generic], *shape: int | None, gaps: bool = False) -> NDArray[Any]:
    """The array of this name, type and shape, where None is any length. Floats are finite, or with `gaps` NaN."""
    require(name in arrays and np.can_cast(arrays[name].dtype, dtype, "equiv"), name)
    array = np.array(arrays[name], dtype, order="C")
    require(array.ndim == len(shape), name)
    require(all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)), name)
    require((np.isfinite(array) | (gaps & np.isnan(array))).all(), name)
    return array


def require(sound: bool | np.bool_, name: str) -> None:
    if not sound:
        raise InputError(
            f"The model is damaged: its array {name!r} is missing or wrong. Restore it from a copy or fit it again."
        )
