"""The font in which users' text is drawn."""

from functools import cache
from importlib.resources import files

from PIL import ImageFont


@cache
def wide_font(size: int) -> ImageFont.FreeTypeFont:
    """Return DejaVu Sans, which has accents, Greek and Cyrillic, unlike Pillow's own font."""
    return ImageFont.truetype(str(files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"), size)
