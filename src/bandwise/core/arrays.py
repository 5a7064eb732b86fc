"""Names for array types. Axes are stated beside each use, as in `# [user, slot]`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# Compiled code reads the fields of a structured array's element as attributes, which no stub describes.
Record: TypeAlias = Any
Records: TypeAlias = Any


def record_type(**fields: Any) -> np.dtype[np.void]:
    """An aligned structured type. Kernels pass its elements by pointer, which keeps registers free."""
    return np.dtype(list(fields.items()), align=True)


def as_array(value: object) -> Array:
    """A user's value as an array. Lists of unequal lengths become one object, which no check takes for numbers."""
    try:
        return np.asarray(value)
    except ValueError:
        return np.array(repr(value), object)
