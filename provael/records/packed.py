"""A float32 matrix stored as compressed text."""

import base64
import zlib
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeInt

from provael.arrays import Floats
from provael.records.files import Record

MAX_VALUES = 1 << 24


class Packed(Record):
    """Little-endian float32, deflated, in base 64. One row for each step."""

    encoding: Literal["float32-zlib-b64"] = "float32-zlib-b64"
    shape: Annotated[list[NonNegativeInt], Field(min_length=2, max_length=2)]
    data: str

    @classmethod
    def of(cls, rows: ArrayLike, width: int) -> Self:
        matrix = np.asarray(rows, "<f4").reshape(-1, width)
        data = base64.b64encode(zlib.compress(matrix.tobytes())).decode()
        return cls(encoding="float32-zlib-b64", shape=list(matrix.shape), data=data)

    @property
    def size(self) -> int:
        """The declared size in bytes."""
        return 4 * self.shape[0] * self.shape[1]

    def unpack(self) -> Floats:
        """Return the matrix, inflating no more than its shape declares, or raise `ValueError`."""
        if self.size > 4 * MAX_VALUES:
            raise ValueError(f"its shape {self.shape} is over the limit of {MAX_VALUES:,} values")
        inflater = zlib.decompressobj()
        try:
            raw = inflater.decompress(base64.b64decode(self.data, validate=True), self.size + 1)
        except (zlib.error, ValueError) as error:
            raise ValueError(f"its data is corrupt ({error})") from error
        if len(raw) > self.size:
            raise ValueError(f"it inflates past its declared shape {self.shape}")
        if len(raw) < self.size or not inflater.eof:
            raise ValueError(f"it holds less than its declared shape {self.shape}")
        return np.frombuffer(raw, "<f4").reshape(self.shape)
