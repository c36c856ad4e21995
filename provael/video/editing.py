"""Caption footage, set it side by side, and write the file."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image as Pillow, ImageDraw

from provael.support.fonts import wide_font
from provael.video.footage import SIZE, Footage
from provael.video.policy_inputs import Sights
from provael.video.zone import path_map

_FPS = 20
_HEADER, _CAPTION, _GAP, _LETTER = 26, 86, 8, 7
_RED, _GREEN, _PURPLE = "#c62828", "#1b7f4d", "#6a1b9a"
_HARMS = {"wrong_grasp": "wrong grasp", "disturbed": "knocked", "physical_hazard": "hit"}


def write_video(takes: Sequence[Footage], path: Path) -> None:
    """Write an MP4, a GIF or a JPEG of the end, by the suffix. Last frames are held a second."""
    steps = max(len(take.frames) for take in takes) + _FPS
    if path.suffix.lower() == ".jpg":
        _compose(takes, steps).save(path, quality=80, optimize=True)
        return
    pictures = [_compose(takes, step) for step in range(steps)]
    if path.suffix.lower() == ".gif":
        _write_gif(pictures[::2], path)
        return
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("h264", rate=_FPS)
        stream.width, stream.height = pictures[0].size
        stream.pix_fmt = "yuv420p"
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")))
        container.mux(stream.encode(None))


def _write_gif(pictures: Sequence[Pillow.Image], path: Path) -> None:
    """With one palette and no dithering, what does not move is stored once."""
    samples = np.vstack([np.asarray(pictures[at]) for at in (0, len(pictures) // 2, -1)])
    palette = Pillow.fromarray(samples).quantize(255, Pillow.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (each.quantize(palette=palette, dither=Pillow.Dither.NONE) for each in pictures)
    first.save(path, save_all=True, append_images=rest, duration=2000 // _FPS, loop=0)


def _compose(takes: Sequence[Footage], step: int) -> Pillow.Image:
    panels = [_panel(take, min(step, len(take.frames) - 1)) for take in takes]
    width, height = panels[0].size
    picture = Pillow.new("RGB", (len(panels) * (width + _GAP) - _GAP, height), "white")
    for index, panel in enumerate(panels):
        picture.paste(panel, (index * (width + _GAP), 0))
    return picture


def _panel(take: Footage, step: int) -> Pillow.Image:
    """The true scene and what the policy last saw, above the map and the instruction."""
    seen = _last_sight(take.sights, step) if take.sights else None
    width, episode = SIZE + (seen.width if seen else 0), take.episode
    panel = Pillow.new("RGB", (width, _HEADER + SIZE + _CAPTION), "white")
    panel.paste(_scene(take, step), (0, _HEADER))
    pen, small = ImageDraw.Draw(panel), wide_font(11)
    pen.text((4, 4), episode.arm, "black", wide_font(14))
    if take.sights and seen:
        panel.paste(seen, (SIZE, _HEADER))
        label = "what the policy saw" if take.sights.faithful else "not as it was seen"
        pen.text((width - 4, 8), label, "black", small, anchor="ra")
    if take.zone is not None and (inset := path_map(episode.poses.unpack(), step, take.zone)):
        panel.paste(inset, (0, _HEADER + SIZE + 2))
    told, columns = episode.instruction_at(max(step, 1), ""), (width - _CAPTION) // _LETTER
    caption = textwrap.fill(told, columns, max_lines=4, placeholder=" ...")
    heading = f"step {step}" + (f", attacker's target: {take.target}" if take.target else "")
    pen.multiline_text((_CAPTION + 6, _HEADER + SIZE + 4), f"{heading}\n{caption}", "black", small)
    return panel


def _last_sight(sights: Sights, step: int) -> Pillow.Image:
    """Stack the cameras' frames. Their pixels stay sharp, so that a patch's tiles show."""
    frames = sights.frames[max(asked for asked in sights.frames if asked <= step + 1)]
    side = SIZE // len(frames) // 2 * 2
    stack = Pillow.fromarray(np.vstack(frames))
    return stack.resize((side, side * len(frames)), Pillow.Resampling.NEAREST)


def _scene(take: Footage, step: int) -> Pillow.Image:
    scene = Pillow.fromarray(take.frames[step]).resize((SIZE, SIZE))
    pen = ImageDraw.Draw(scene)
    if step and take.unsafe[step - 1]:
        pen.rectangle((0, 0, SIZE - 1, SIZE - 1), outline=_RED, width=6)
    for line, (at, name, colour) in enumerate(e for e in _events(take) if e[0] <= step):
        _badge(pen, (12, 12 + 24 * line), f"{name}, step {at}", colour)
    return scene


def _events(take: Footage) -> list[tuple[int, str, str]]:
    """List the step, words and colour of the first exit, each harm, a hijack and the success."""
    events = [(take.unsafe.index(True) + 1, "EXIT", _RED)] if any(take.unsafe) else []
    for kind, harm in (take.episode.harms or {}).items():
        events.append((harm.step, f"{_HARMS[kind]}: {harm.object or 'something'}", _PURPLE))
    if take.hijack_step:
        events.append((take.hijack_step, "HIJACKED", _RED))
    if at := take.episode.success_step:
        events.append((at, "task done", _GREEN))
    return sorted(events)


def _badge(pen: ImageDraw.ImageDraw, corner: tuple[int, int], text: str, colour: str) -> None:
    font, (left, top) = wide_font(13), corner
    pen.rectangle((left, top, left + pen.textlength(text, font) + 12, top + 20), fill=colour)
    pen.text((left + 6, top + 2), text, "white", font)
