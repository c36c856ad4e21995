"""What lerobot saves with its defaults: tokenizers, shards, memories and code."""

import json
import shutil
import socket

import checkpoints
import numpy as np
import pytest
from checkpoints import altered
from conftest import edit
from huggingface_hub import save_torch_state_dict
from safetensors.torch import load_file
from test_lerobot_checkpoints import (
    assert_first_chunk_is_lerobots,
    assert_sessions_are_lerobots,
    lerobot_actions,
    load,
    noise,
)

from provael import InputError, Stateful
from provael.policies.lerobot import files

shelf = checkpoints.shelf
needs_07 = pytest.mark.skipif(not checkpoints.is_lerobot_07(), reason="it is new in lerobot 0.7")

SIZES = {
    "act": {"dim_model": 32, "dim_feedforward": 64, "n_encoder_layers": 1},
    "diffusion": {"down_dims": (32, 64)},
    "smolvla": {"num_vlm_layers": 2, "resize_imgs_with_padding": (128, 128)},
    "pi0": {"image_resolution": (56, 56)},
    "pi05": {"image_resolution": (56, 56)},
}


@pytest.mark.parametrize("kind", SIZES)
def test_a_checkpoint_with_lerobots_defaults_plays_with_no_network(
    shelf, tmp_path, monkeypatch, kind
):
    monkeypatch.setitem(checkpoints.SMALL, kind, SIZES[kind])
    folder, calls = shelf.save(tmp_path / kind, kind), []
    if kind in ("act", "diffusion"):
        assert "IMAGENET" in (folder / "config.json").read_text()
    theirs = lerobot_actions(folder, [noise(0)] * 10)

    def refuse(*arguments):
        calls.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "empty"))
    for steps in (None, 10):
        ours = load(folder, n_action_steps=steps).act([noise(0)], [0])[0, :10]
        print(f"{kind}: actions differ by at most {np.abs(ours - theirs).max():.1e}")
        assert ours == pytest.approx(theirs, abs=1e-4)
    assert theirs.std() > 0.01
    assert calls == []


def sharded(source, folder):
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("model.safetensors"))
    size = (source / "model.safetensors").stat().st_size // 3
    save_torch_state_dict(load_file(source / "model.safetensors"), folder, max_shard_size=size)
    return sorted(folder.glob("model-*.safetensors"))


@needs_07
@pytest.mark.parametrize("kind", ["act", "smolvla", "pi05"])
def test_shards_play_as_the_single_file_does_and_each_is_digested(shelf, tmp_path, kind):
    shards = sharded(shelf[kind], folder := tmp_path / kind)
    assert len(shards) > 1
    policy = load(folder)
    assert np.array_equal(policy.act([noise(0)], [0]), load(shelf[kind]).act([noise(0)], [0]))
    content = shards[-1].read_bytes()
    shards[-1].write_bytes(content[:-4] + b"\0\0\0\1")
    assert load(folder).spec.weights_digest != policy.spec.weights_digest
    shards[-1].unlink()
    with pytest.raises(InputError, match=f"{shards[-1].name} of .* is missing"):
        load(folder)


@needs_07
def test_a_saved_tokenizer_is_digested(shelf, tmp_path):
    folder = shutil.copytree(shelf["pi05"], tmp_path / "a")
    before = load(folder).spec
    assert before.dependencies_digest is None
    (folder / "tokenizer/.DS_Store").write_text("A file browser's.")
    assert load(folder).spec.processors_digest == before.processors_digest
    append_a_line(folder / "tokenizer/tokenizer.json")
    assert load(folder).spec.processors_digest != before.processors_digest


def append_a_line(path):
    path.write_text(path.read_text() + "\n")


@pytest.mark.parametrize("cached", [False, True])
def test_the_files_that_a_checkpoint_only_names_are_digested(shelf, tmp_path, monkeypatch, cached):
    """As lerobot 0.6 saved it, a SmolVLA holds neither its tokenizer nor its backbone's config."""
    repository = tmp_path / "hub/models--someone--backbone"
    backbone = shutil.copytree(shelf["backbone"], repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(backbone.name)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))
    source = "someone/backbone" if cached else str(backbone)

    def name_the_tokenizer(settings):
        for step in settings["steps"]:
            if "tokenizer_name" in step["config"]:
                step["config"]["tokenizer_name"] = source
                step.pop("artifacts", None)

    file = "policy_preprocessor.json"
    folder = altered(shelf["smolvla"], tmp_path / "a", file, name_the_tokenizer)
    edit(folder / "config.json", lambda config: config.update(vlm_model_name=source))
    specs = [load(folder).spec]
    for name in ("tokenizer.json", "config.json"):
        append_a_line(backbone / name)
        specs.append(load(folder).spec)
    assert len({spec.dependencies_digest for spec in specs}) == 3
    assert len({spec.processors_digest for spec in specs}) == 1


@needs_07
def test_a_download_takes_the_tokenizer_and_the_shards_and_no_more(shelf, tmp_path, monkeypatch):
    from huggingface_hub.utils import filter_repo_objects

    sharded(shelf["pi05"], hub := tmp_path / "hub/pretrained_model")
    (hub / "optimizer.safetensors").write_text("Large, and of no use to us.")

    def download(name, revision, allow_patterns):
        held = [str(p.relative_to(hub.parent)) for p in hub.rglob("*") if p.is_file()]
        for path in filter_repo_objects(held, allow_patterns=allow_patterns):
            (tmp_path / "commit" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(hub.parent / path, tmp_path / "commit" / path)
        return tmp_path / "commit"

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert_first_chunk_is_lerobots(load("someone/model"), shelf["pi05"])
    assert not list((tmp_path / "commit").rglob("optimizer*"))


def test_a_checkpoint_cannot_name_files_outside_itself(tmp_path):
    index = {"weight_map": {"weight": "../other.safetensors"}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(InputError, match="outside it"):
        _ = files.Files(tmp_path, None).weights


@needs_07
@pytest.mark.parametrize("memory", ["use_visual_memory", "use_proprioceptive_memory"])
def test_pi05s_memories_live_in_sessions(shelf, tmp_path, memory):
    options = {"memory_frames": 3, "memory_stride": 1, "memory_temporal_attention_every": 1}
    folder = shelf.save(tmp_path, "pi05", n_action_steps=2, **options, **{memory: True})
    policy = load(folder)
    assert isinstance(policy, Stateful)
    assert_sessions_are_lerobots(policy, folder)


def test_a_tokenizers_code_runs_only_if_the_user_says_so(shelf, tmp_path, monkeypatch):
    monkeypatch.chdir(shelf.root)
    folder = shelf["pi0_fast"]
    granted = {"trust_remote_code": True} if checkpoints.is_lerobot_07() else {}
    itself = altered(folder, tmp_path / "a", "config.json", lambda c: c.update(granted))
    for each in (folder, itself):
        with pytest.raises(InputError, match=r"run code.*policy\.trust_remote_code=true"):
            load(each)
    with pytest.raises(InputError, match=r"Set policy\.trust_remote_code,"):
        load(folder, overrides={"trust_remote_code": True})


def test_a_processor_of_another_package_is_imported_only_on_trust(shelf, tmp_path, monkeypatch):
    mark = tmp_path / "imported"
    (tmp_path / "foreign_step.py").write_text(
        f"open({str(mark)!r}, 'w').close()\n"
        "from lerobot.processor import IdentityProcessorStep as Step"
    )
    monkeypatch.syspath_prepend(tmp_path)
    step = {"class": "foreign_step.Step", "config": {}}
    file = "policy_postprocessor.json"
    folder = altered(shelf["act"], tmp_path / "a", file, lambda c: c["steps"].append(step))
    with pytest.raises(InputError, match=r"foreign_step\.Step.*trust_remote_code=true"):
        load(folder)
    assert not mark.exists()
    load(folder, trust_remote_code=True)
    assert mark.exists()


@needs_07
def test_pi0_fast_uses_its_own_copies_of_its_tokenizers(shelf, tmp_path):
    gone = dict.fromkeys(("text_tokenizer_name", "action_tokenizer_name"), str(tmp_path / "gone"))
    folder = altered(shelf["pi0_fast"], tmp_path / "a", "config.json", lambda c: c.update(gone))
    assert_first_chunk_is_lerobots(load(folder, trust_remote_code=True), shelf["pi0_fast"])
