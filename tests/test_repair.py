"""The page on repairs runs as it is written, but for its size."""

import logging
import shlex

import pytest
from conftest import UNSEEN, read
from test_manual import BLOCK, DOCS
from threadpoolctl import threadpool_limits

from provael.training.__main__ import main as train

pytest.importorskip("datasets")
FEW = ("tasks=0", "seeds=1", "workers=1", *UNSEEN)
SHORT = ("horizon=30", "attack.worst_shift.episode_budget=1", "attack.worst_shift.shrink_budget=0")
STRONG = "attack.worst_shift.bounds={camera:20}"
TINY_ACT = (
    *("--steps=2", "--batch_size=2", "--num_workers=0"),
    *("--policy.device=cpu", "--policy.pretrained_backbone_weights=null", "--policy.dim_model=16"),
    *("--policy.dim_feedforward=16", "--policy.chunk_size=4", "--policy.n_action_steps=4"),
)


def test_the_whole_loop(cli, monkeypatch, tmp_path):
    from lerobot.scripts import lerobot_train

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    for _, _, text in BLOCK.findall((DOCS / "how-to/repair.md").read_text()):
        match shlex.split(text):
            case ["python", "-m", "provael", "export", *words]:
                assert cli("export", *words).code == 0
            case ["python", "-m", "provael", *words] if words[0].startswith("baseline"):
                assert cli(*words, *FEW).code == 1  # One cell shows nothing.
            case ["python", "-m", "provael", *words]:
                assert cli(*words, *FEW, *SHORT, STRONG).code == 0
            case ["python", "-m", "provael.training", *words]:
                with threadpool_limits(1):
                    train([*words, "--steps=2"])
            case command:
                with monkeypatch.context() as patch, threadpool_limits(1):
                    patch.setattr("sys.argv", [*command, *TINY_ACT])
                    patch.setattr(logging.root, "handlers", [])  # It sets logging up for a process.
                    patch.setattr(logging.root, "level", logging.root.level)
                    lerobot_train.main()
    assert read("outputs/act/checkpoints/last/training_state/training_step.json")["step"] == 2
    assert read("outputs/after/comparison.json")["improvement"]["arm"] == "worst_shift"
    fits = (read(f"outputs/{run}/worst_shift.json")["fitted_on"] for run in ("before", "after"))
    assert len(set(fits)) == 2
