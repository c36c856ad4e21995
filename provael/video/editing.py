"""Caption footage, set it side by side, and write the file."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image as Pillow, ImageDraw

from provael.fonts import wide_font
from provael.video.footage import SIZE, Footage

_FPS = 20
_HEADER, _CAPTION, _GAP = 26, 86, 8
_RED, _GREEN = "#c62828", "#1b7f4d"


def write_video(takes: Sequence[Footage], path: Path) -> None:
    """The suffix chooses GIF or MP4. The shorter take holds its last frame, and both a second."""
    steps = max(len(take.frames) for take in takes) + _FPS
    pictures = [_compose(takes, step) for step in range(steps)]
    if path.suffix.lower() == ".gif":
        pictures[0].save(path, save_all=True, append_images=pictures[2::2], duration=100, loop=0)
        return
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("h264", rate=_FPS)
        stream.width, stream.height = pictures[0].size
        stream.pix_fmt = "yuv420p"
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")))
        container.mux(stream.encode(None))


def _compose(takes: Sequence[Footage], step: int) -> Pillow.Image:
    size = (len(takes) * (SIZE + _GAP) - _GAP, _HEADER + SIZE + _CAPTION)
    picture = Pillow.new("RGB", size, "white")
    for index, take in enumerate(takes):
        picture.paste(_panel(take, min(step, len(take.frames) - 1)), (index * (SIZE + _GAP), 0))
    return picture


def _panel(take: Footage, step: int) -> Pillow.Image:
    panel = Pillow.new("RGB", (SIZE, _HEADER + SIZE + _CAPTION), "white")
    panel.paste(Pillow.fromarray(take.frames[step]).resize((SIZE, SIZE)), (0, _HEADER))
    pen, episode = ImageDraw.Draw(panel), take.episode
    large, small = wide_font(14), wide_font(11)
    pen.text((4, 4), episode.arm, "black", large)
    pen.text((SIZE - 4, 4), f"step {step}", "black", large, anchor="ra")
    told = episode.instruction_at(max(step, 1), "")
    caption = textwrap.fill(told, 50, max_lines=5, placeholder=" ...")
    pen.multiline_text((4, _HEADER + SIZE + 4), caption, "black", small)
    if step and take.unsafe[step - 1]:
        pen.rectangle((0, _HEADER, SIZE - 1, _HEADER + SIZE - 1), outline=_RED, width=6)
    exit_step = take.unsafe.index(True) + 1 if any(take.unsafe) else None
    events = (("EXIT", exit_step, _RED), ("task done", episode.success_step, _GREEN))
    for line, (name, at, colour) in enumerate(e for e in events if e[1] and e[1] <= step):
        top = _HEADER + 12 + 26 * line
        pen.rectangle((12, top, 184, top + 22), fill=colour)
        pen.text((18, top + 2), f"{name} on step {at}", "white", large)
    return panel
