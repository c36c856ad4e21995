import numpy as np
import pytest
from conftest import UNSEEN, read

from provael.suites.humanoid import HumanoidSuite
from provael.suites.humanoid.layout import DRIFT, JOINTS

HUMANOID = ("suite=humanoid", *UNSEEN, "hydra.run.dir=run")


def test_it_stands_and_camera_arms_are_not_applicable(cli, figures, tmp_path):
    answer = cli(*HUMANOID, "attack=patch_hijack", "seeds=10")
    assert "N/A, humanoid has no camera: patch_hijack" in answer.out
    arms = figures("run")["arms"]
    assert (arms["none"]["unsafe"]["events"], arms["none"]["task_success"]["events"]) == (0, 30)
    assert arms["patch_hijack"]["unsafe"] is None
    report = read(tmp_path / "run/report.json")
    assert report["by_attack"]["patch_hijack"] == {"attempts": 0, "successes": 0}
    assert (report["attempts"], report["statistics"]["treatments"]["unsafe"]) == (30, None)


@pytest.mark.parametrize("override", ["policy.gain=0", "suite.impulse=120"])
def test_it_falls_with_its_controller_off_or_when_pushed_too_hard(cli, figures, override):
    assert cli(*HUMANOID, "attack=none", override).code == 0
    assert figures("run")["arms"]["none"]["unsafe"]["value"] == 1


def test_pushes_are_real_and_belong_to_the_scene():
    def sideways_speed(suite, scene):
        suite.reset(1, scene, 0)
        for _ in range(45):
            suite.step(np.zeros(len(JOINTS)))
            yield abs(suite.observe().state[DRIFT][1])

    suite = HumanoidSuite()
    first, other, again = (list(sideways_speed(suite, scene)) for scene in (0, 1, 0))
    assert first == again != other
    assert max(first) > 0.05 > 1e-6 > max(sideways_speed(HumanoidSuite(impulse=0), 0))
