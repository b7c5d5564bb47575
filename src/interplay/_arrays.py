"""The array types that the layers pass to each other."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
# Level numbers from zero: uint8 where every column has at most 256 levels, else uint16.
Codes: TypeAlias = NDArray[np.unsignedinteger[Any]]
# Whole numbers for plain rows, floats for weighted ones.
Counts: TypeAlias = NDArray[Any]
