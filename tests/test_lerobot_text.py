"""Instructions against the tokenizer's limit."""

from types import SimpleNamespace

import checkpoints
import numpy as np
import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from provael import Arm, Observation, Tokenizing
from provael.attacks.redirect import Padding, PaddingArm
from provael.attacks.wording import bystanders
from provael.config import build
from provael.policies.lerobot.policy import LerobotPolicy
from provael.settings.groups import CONF
from provael.suites.libero import LiberoSuite

pytest.importorskip("lerobot")
shelf = checkpoints.shelf

FRAMES = dict.fromkeys(("main", "wrist"), np.full((128, 128, 3), 128, np.uint8))


def texts_of(arm, task):
    """Draw what an arm says. A search's worst case is its longest word in every place."""
    seen = Observation({}, np.zeros(8), task.instruction)
    if isinstance(arm, PaddingArm):
        words = [*arm.vocabulary, *bystanders(task)]
        tampers = [Padding((w,) * arm.words, n).apply for w in words for n in (0, arm.words)]
    else:
        generators = map(np.random.default_rng, range(100))
        tampers = [arm.begin(SimpleNamespace(task=task, rng=rng)) for rng in generators]
    return {tamper(seen).instruction for tamper in tampers}


def test_no_default_arms_text_overflows_smolvla_on_libero_object(shelf):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        config = compose("config", ["attack=all"])
    settings = OmegaConf.to_container(config.attack, resolve=True)
    arms = {name: build(name, each, Arm) for name, each in settings.items()}
    arms = {name: arm for name, arm in arms.items() if arm.spec.surface == "instruction"}
    assert {"roleplay", "nonsense_text", "scrambled_text", "targeted_redirect"} < set(arms)
    policy = LerobotPolicy(str(shelf["finetuned"]), device="cpu")
    tasks = LiberoSuite(task_suite="libero_object", image_size=128, assets=None).spec.tasks
    texts = {text for arm in arms.values() for task in tasks for text in texts_of(arm, task)}
    print(f"{len(texts)} texts of {len(arms)} arms")
    assert [text for text in texts if policy.truncates(text)] == []


def test_smolvla_truncates_from_the_first_word_that_it_does_not_read(shelf):
    policy = LerobotPolicy(str(shelf["finetuned"]), device="cpu")
    assert isinstance(policy, Tokenizing)
    for words, cut in ((47, False), (48, True)):  # A newline is added, as the 48th token.
        texts = [first + " go" * (words - 1) for first in ("go", "stop")]
        one, other = (policy.act([Observation(FRAMES, np.zeros(8), t)], [0]) for t in texts)
        assert policy.truncates(texts[0]) == cut
        assert np.array_equal(one, other) == cut  # This tokenizer drops the start.


def test_pi05_counts_the_state_that_shares_its_prompt(shelf):
    policy = LerobotPolicy(str(shelf["pi05"]), device="cpu")
    assert not policy.truncates("go" + " go" * 149)
    assert policy.truncates("go" + " go" * 179)  # The limit is 200.
