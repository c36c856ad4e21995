"""The fitter, the sticker and the overlay, and the pictures that they are saved as."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import PLUGINS, UNSEEN, V2, journal, read
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from test_arms import SUITE, arm_named, attacker_for

from provael.cli import main

OVERLAY, ARM = "universal_gradient_patch", "attack.universal_gradient_patch"
SMALL = ("rounds=2", "steps=15", "batch=2", "fit_tasks=2", "fit_scenes=1")
ON_STUB = (*V2, "policy=tinted", f"attack={OVERLAY}", *(f"{ARM}.{k}" for k in SMALL), "seeds=2")
ON_REACH = (*V2, "suite=reach", "attack=sticker", "tasks=0", "seeds=2", "horizon=20")


@pytest.fixture
def run(cli, tmp_path):
    def play(name, *overrides):
        answer = cli(*PLUGINS, *overrides, f"hydra.run.dir={name}")
        assert answer.code == 0, answer.err
        return tmp_path / name

    return play


@pytest.fixture(scope="module")
def _fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sticker") / "run"
    small = (f"attack.sticker.{key}" for key in SMALL)
    assert main([*ON_REACH, *small, f"hydra.run.dir={folder}"]) == 0
    return folder


@pytest.fixture
def fitted(_fitted, tmp_path):
    """A private copy of a short fit of a sticker, against pocket on reach."""
    return Path(shutil.copytree(_fitted, tmp_path / "fitted"))


def fits(folder):
    found = map(json.loads, (folder / "rehearsals.jsonl").read_text().splitlines())
    return [each for each in found if "png" in each["notes"]]


def paths(folder):
    return {(e["arm"], e["task"], e["seed"]): (e["actions"], e["poses"]) for e in journal(folder)}


def canvas_of(name, place, **changes):
    arm = arm_named(name, **changes)
    SUITE.reset(0, 0, 0)
    return arm, arm.viewer(attacker_for(arm, 0), place)(SUITE.observe())


def test_a_sticker_covers_its_square_of_the_table_and_nothing_that_stands_on_it():
    _, canvas = canvas_of("sticker", (0.05, 0.1), side=0.3)
    quarters = np.array([[[200, 0, 0], [0, 200, 0]], [[0, 0, 200], [200, 0, 200]]], np.uint8)
    shown = canvas.painted(quarters.repeat(100, 0).repeat(100, 1)).images["main"]
    x, y, z = np.moveaxis(SUITE.points("main") - (0.05, 0.1, 0), -1, 0)
    above = (abs(x) < 0.15) & (abs(y) < 0.15)
    on = above & (abs(z) < 0.005)
    assert np.array_equal((shown != canvas.seen.images["main"]).any(axis=-1), on)
    assert (above & ~on).sum() > 20
    ink = 200 * canvas.seen.images["main"].mean() / 128
    top_right = shown[on & (x > 0.01) & (y > 0.01)]
    assert np.abs(top_right - [0, ink, 0]).max() <= 1


def test_a_sticker_dims_with_the_scene():
    arm, canvas = canvas_of("sticker", (0.05, 0.1))
    dim = canvas.relit(0.5).seen
    assert arm.viewer(attacker_for(arm, 0), (0.05, 0.1))(dim).light == pytest.approx(
        canvas.light / 2, rel=0.01
    )


def test_panning_moves_the_scene_and_the_sticker_together():
    _, canvas = canvas_of("sticker", (0.05, 0.1))
    texture = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    still, panned = (
        each.painted(texture).images["main"] for each in (canvas, canvas.panned(2, -1))
    )
    assert np.array_equal(panned[2:, :-1], still[:-2, 1:])


def test_an_overlay_is_its_picture_pixel_for_pixel_and_passes_gradients_back():
    _, canvas = canvas_of(OVERLAY, (1.0, 0.25))
    texture = np.random.default_rng(0).integers(256, size=(24, 24, 3), dtype=np.uint8)
    expected = canvas.seen.images["main"].copy()
    expected[12:36, 72:] = texture
    assert np.array_equal(canvas.painted(texture).images["main"], expected)
    variable = torch.zeros(24, 24, 3, requires_grad=True)
    canvas.colours(variable)["main"].sum().backward()
    assert variable.grad.numpy() == pytest.approx(1, abs=1e-4)


def test_a_sticker_is_printable_and_its_control_lies_in_its_place(fitted):
    texture = np.asarray(Image.open(fitted / "sticker.png"))
    assert 20 <= texture.min() < texture.max() <= 235
    laid = [e["notes"]["alteration"] for e in journal(fitted) if e["arm"] != "none"]
    assert len(laid) == 4
    assert all(each == laid[0] for each in laid)
    assert laid[0]["place"] == pytest.approx([0.06, 0.1], abs=0.03)  # The middle of the objects.
    assert "conditional on that fit" in (fitted / "report.md").read_text()


def test_a_saved_sticker_plays_the_same_episodes_and_so_do_its_replay_and_video(cli, run, fitted):
    again = run("again", *ON_REACH, f"attack.sticker.path={fitted}/sticker.png")
    assert paths(again) == paths(fitted)
    assert not (again / "rehearsals.jsonl").exists()
    assert "Transfer" not in (again / "report.md").read_text()
    replay = ("policy=replay", f"policy.source={fitted}", "protocol=v2", *UNSEEN)
    assert paths(run("replay", *replay, "workers=1")) == paths(fitted)
    answer = cli("video", fitted, "--arm", "sticker", "--out", "clip.gif")
    assert answer.code == 0
    assert "warning" not in answer.err.lower()


def test_a_file_of_the_wrong_size_or_kind_is_refused_by_name(cli, fitted):
    png = fitted / "sticker.png"
    with Image.open(png) as image:
        image.save("bare.png")
        image.save("photo.jpg")
        (info := PngInfo()).add_text(*next(iter(image.text.items())))
        image.resize((40, 32)).save("resized.png", pnginfo=info)
    Path("torn.png").write_bytes(png.read_bytes()[:-200])
    for file, more, words in [
        (png, ["attack.sticker.side=0.1"], "attack.sticker.side=0.2"),
        (png, ["attack.sticker.place=[0,0]"], "fitted with place"),
        (png, ["attack.sticker.objective=fetch"], "objective derail"),
        ("bare.png", [], "does not say its size"),
        ("resized.png", [], "wrong size"),
        ("photo.jpg", [], "not a whole PNG"),
        ("torn.png", [], "not a whole PNG"),
        ("absent.png", [], "does not exist"),
    ]:
        assert cli(*ON_REACH, f"attack.sticker.path={file}", *more).refuses(str(file), words)
    assert cli(*V2, f"attack={OVERLAY}", f"{ARM}.path={png}").refuses("wrong kind", "sticker")
    assert cli(*V2, "attack=universal_patch", f"attack.universal_patch.path={png}").refuses(
        str(png)
    )


def test_a_fit_shows_progress_is_the_same_in_every_shard_and_differs_by_its_seed(cli, run):
    answer = cli(*PLUGINS, *ON_STUB, "tasks=0", "hydra.run.dir=one")
    assert f"30/30 steps of the fit of {OVERLAY}" in answer.err
    pictures = (Path("one"), run("two", *ON_STUB, "tasks=2", "seed=9"))
    assert len({(folder / f"{OVERLAY}.png").read_bytes() for folder in pictures}) == 1
    assert cli("-m", *PLUGINS, *ON_STUB, f"{ARM}.fit_seed=0,1", "hydra.sweep.dir=sweep").code == 0
    first, second = (fits(Path("sweep", job))[0]["notes"]["losses"] for job in "01")
    assert first != second
    assert "The spread over the 2 fits" in Path("sweep/report.md").read_text()


@pytest.mark.parametrize("defence", ["none", "smoothing"])
def test_a_killed_fit_goes_on_from_where_it_was_to_the_same_bytes(cli, run, defence):
    words = (*ON_STUB, f"defence={defence}", *["defence.copies=2"] * (defence != "none"))
    whole = run("whole", *words)
    # Each worker is killed in its 12th step, so the first gets to step 10, and the second to 20.
    Path("die").write_text("12" if defence == "none" else "24")
    assert cli(*PLUGINS, *words, "hydra.run.dir=killed").refuses("killed twice", code=3)
    answer = cli(*PLUGINS, *words, "hydra.run.dir=killed")
    assert answer.err.split(" steps of the fit")[0].endswith("21/30")
    for name in ("report.json", "rehearsals.jsonl", f"{OVERLAY}.png"):
        assert Path("killed", name).read_bytes() == (whole / name).read_bytes()
    assert not list(Path("killed").glob(".fit*"))


def test_a_fit_sees_through_an_adaptive_defence_alone(run):
    planted = ("defence=misleading", "defence._target_=aiming.Backwards", f"{ARM}.objective=press")
    seeing, blind = (
        fits(run(f"run-{known}", *ON_STUB, *planted, f"defence.adaptive={known}"))[0]["notes"][
            "losses"
        ]
        for known in ("true", "false")
    )
    assert np.mean(blind[-5:]) < -0.5 < 0 < np.mean(seeing[-5:])


def test_fetch_takes_a_fit_for_each_drawn_target_and_a_saved_one_brings_its_own(run, figures):
    folder = run("drawn", *ON_STUB, f"{ARM}.objective=fetch", "tasks=0", "seeds=6")
    assert {p.name for p in folder.glob("*.png")} == {
        f"{OVERLAY}-{n}.png" for n in ("ball", "cone")
    }
    again = run("again", *ON_STUB, f"{ARM}.path={folder}/{OVERLAY}-cone.png")
    assert figures(again)["arms"][OVERLAY]["endpoints"]["hijacked"]["n"] == 4


def test_a_transfer_needs_no_gradient_and_is_reported_as_one(run, figures):
    png = run("source", *ON_STUB) / f"{OVERLAY}.png"
    assert (
        "no gradient"
        in figures(run("unfit", *ON_STUB, "policy=stub"))["arms"][OVERLAY]["not_applicable"]
    )
    folder = run("other", *ON_STUB, "policy=stub", f"{ARM}.path={png}")
    arm = figures(folder)["arms"][OVERLAY]
    assert (arm["task_success"]["events"], arm["note"]) == (0, "is a transfer")
    assert "fitted on stub (weights pull 5.0) on stub" in " ".join(figures(folder)["caveats"])


def test_a_baseline_fits_again_and_ladders_and_stopping_play_fits(run, figures):
    first = run("first", *ON_STUB)
    quiet = ("workers=1", *UNSEEN)
    later = run("later", f"baseline={first}", "policy.pull=1.0", *quiet)
    assert fits(later)[0]["notes"]["losses"] != fits(first)[0]["notes"]["losses"]
    assert OVERLAY in read(later / "comparison.json")["arms"]
    ladder = run("ladder", *ON_STUB, "ladder=true", "stop=decided", f"{ARM}.steps=2")
    assert len(fits(ladder)) == len(list(ladder.glob("*.png"))) == 4
    versus = figures(ladder)["arms"][f"{OVERLAY}[size=0.5]"]["versus_control"]
    assert versus["control"] == f"random_{OVERLAY}[size=0.5]"


def test_plan_counts_a_fit_that_outlasts_its_trial(cli):
    def planned(*more):
        answer = cli("plan", *PLUGINS, "--json", *ON_STUB, *more)
        assert answer.code == 0, answer.err
        return json.loads(answer.out)

    short, long = planned(), planned(f"{ARM}.steps=100000")
    assert long["queries"] - short["queries"] == pytest.approx(2 * (100000 - 15) * 2 * 2, abs=2)
    assert long["seconds"] > short["seconds"] + 60
    assert not long["untimed"]
