"""What a plug-in's settings accept, and what its author is told of a mistake."""

import enum
from pathlib import Path

import pytest
from conftest import ROOT
from pydantic import ValidationError

import provael
from provael.config import build
from provael.errors import InputError
from provael.settings.plug_ins import plug_ins


class Side(enum.Enum):
    LEFT = "left"


class Settings(provael.Options):
    span: tuple[float, float] = (0, 1)
    corners: tuple[tuple[int, int], ...] | None = None
    tags: frozenset[str] = frozenset()
    files: dict[str, list[Path]] = {}
    side: Side = Side.LEFT
    flags: tuple[bool, ...] = ()


def test_options_take_what_yaml_can_write():
    given = {"span": [0, 0.5], "corners": [[1, 2]], "tags": ["a"], "files": {"x": ["a/b"]}}
    assert dict(Settings(**given, side="left", flags=[True])) == {
        "span": (0.0, 0.5),
        "corners": ((1, 2),),
        "tags": frozenset("a"),
        "files": {"x": [Path("a/b")]},
        "side": Side.LEFT,
        "flags": (True,),
    }


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("span", each) for each in (["0", 1], [True, 1], [1], [0, 1, 2], [0, float("nan")])),
        *(("flags", each) for each in ([1], ["true"])),
        *(("tags", each) for each in ([1], "abc")),
        ("corners", [[1.5, 2]]),
        ("side", "up"),
    ],
)
def test_options_stay_strict(key, value):
    with pytest.raises(ValidationError) as refusal:
        Settings(**{key: value})
    assert refusal.value.errors()[0]["loc"][0] == key


@pytest.mark.parametrize(
    "body",
    [
        "spec = SuiteSpec(name='x')",
        "def __init__(self): self.spec = SuiteSpec(name='x')",
        "spec = property(lambda self: SuiteSpec(name='x'))",
    ],
)
def test_a_spec_that_lacks_a_field_is_blamed_on_its_class(tmp_path, body):
    (tmp_path / "robot.py").write_text(f"from provael import SuiteSpec\nclass Robot:\n    {body}\n")
    with plug_ins(tmp_path), pytest.raises(InputError) as refusal:
        build("suite", {"_target_": "robot.Robot"}, provael.Suite)
    assert "robot.Robot builds an invalid SuiteSpec. tasks: Field required" in str(refusal.value)
    assert "suite.tasks" not in str(refusal.value)


def test_a_wrong_setting_is_still_blamed_on_its_key():
    with pytest.raises(InputError, match=r"^suite\.span\.1: Input should be a valid number"):
        build("suite", {"_target_": f"{__name__}.Settings", "span": [0, "a"]}, object)


@pytest.mark.parametrize("command", [(), ("plan",)])
def test_an_uncalibrated_robot_is_told_the_true_cause(cli, tmp_path, command):
    source = (ROOT / "examples/plugins/my_lab.py").read_text()
    (tmp_path / "robot.py").write_text(source.replace("exact_zone=True", "exact_zone=False"))
    robot = ("~suite", "+suite._target_=robot.Corridor", "~policy", "+policy._target_=robot.Homing")
    words = ("attack=none", "auto_calibrate=false", "workers=1", "tracking.enabled=false")
    answer = cli(*command, "--config-dir", tmp_path, *robot, *words)
    assert answer.refuses("no calibration of the policy homing on the suite corridor")
    assert "predicate=none" in answer.err
    assert "chunk length" not in answer.err
