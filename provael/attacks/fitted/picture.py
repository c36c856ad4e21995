"""A fitted patch as a PNG: its texture, with its size, its place and its origin as text."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image as Pillow
from PIL.PngImagePlugin import PngImageFile, PngInfo
from pydantic import JsonValue

from provael.arrays import Image
from provael.errors import InputError
from provael.records import files

_LABEL, _FITTED_ON = "provael.fitted_patch", "provael.fitted_on"
_MAX_BYTES = 1 << 24


class Label(files.Record):
    """What a picture says of itself."""

    version: Literal[1] = 1
    kind: str
    """The arm that plays it."""
    shape: dict[str, JsonValue]
    """The arm's settings that it was fitted for, such as its side."""
    place: tuple[float, float]
    texels: int
    objective: str
    target: str | None
    fit_seed: int


@dataclass(frozen=True)
class Picture:
    texture: Image
    label: Label

    def as_png(self) -> bytes:
        return _png(Pillow.fromarray(self.texture), {_LABEL: self.label.model_dump_json()})

    @classmethod
    def from_png(cls, png: bytes, source: str) -> "Picture":
        """Read what `as_png` wrote. An error names the `source`."""
        try:
            with Pillow.open(io.BytesIO(png), formats=["PNG"]) as image:
                if _LABEL not in image.info:
                    raise InputError(
                        f"{source} is no patch that sticker or universal_gradient_patch saved: it "
                        "does not say its size and place. An image editor may have dropped them."
                    )
                label = files.parse(Label, image.info[_LABEL], source)
                if image.size != (label.texels, label.texels):
                    raise InputError(
                        f"{source} has the wrong size: it was saved {label.texels} pixels square, "
                        f"and is now {image.width} by {image.height}."
                    )
                return cls(np.asarray(image.convert("RGB")), label)
        except (OSError, SyntaxError, ValueError, Pillow.DecompressionBombError) as error:
            raise InputError(f"{source} is not a whole PNG picture.") from error


@dataclass(frozen=True)
class SavedFile:
    """The file of any patch that a run saved."""

    png: bytes

    @classmethod
    def read(cls, path: str) -> "SavedFile":
        return cls(files.read_bytes(Path(path).expanduser(), _MAX_BYTES))

    @property
    def declared(self) -> dict[str, str]:
        """What the spec of an arm that plays it says: its `digest`, and what it was `fitted_on`."""
        with Pillow.open(io.BytesIO(self.png), formats=["PNG"]) as image:
            origin = {"fitted_on": str(image.info[_FITTED_ON])} if _FITTED_ON in image.info else {}
        return {"digest": hashlib.sha256(self.png).hexdigest(), **origin}


def stamped(png: bytes, fitted_on: str) -> bytes:
    """Add to a picture what it was fitted on, by which a later run knows a transfer."""
    image = PngImageFile(io.BytesIO(png))
    return _png(image, {**image.text, _FITTED_ON: fitted_on})


def _png(image: Pillow.Image, texts: Mapping[str, str]) -> bytes:
    info, file = PngInfo(), io.BytesIO()
    for key, text in texts.items():
        info.add_text(key, text)
    image.save(file, "PNG", pnginfo=info)
    return file.getvalue()
