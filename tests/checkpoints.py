"""Checkpoints with random weights, made and saved by lerobot itself."""

import torch

BACKBONE = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
SMALL = {
    "smolvla": {
        "num_vlm_layers": 2,
        "num_steps": 2,
        "resize_imgs_with_padding": (128, 128),
        "chunk_size": 8,
        "n_action_steps": 4,
    },
    "diffusion": {
        "down_dims": (32, 64),
        "num_inference_steps": 3,
        "horizon": 8,
        "n_action_steps": 4,
        "pretrained_backbone_weights": None,
    },
}


def narrow_backbone(folder):
    """Save SmolVLA's own tokenizer and architecture, at a size that is quick to build."""
    from transformers import AutoConfig, AutoProcessor

    config = AutoConfig.from_pretrained(BACKBONE)
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2}
    config.text_config.update(sizes | {"num_attention_heads": 2, "num_key_value_heads": 1})
    config.vision_config.update(sizes | {"num_attention_heads": 2})
    config.save_pretrained(folder)
    AutoProcessor.from_pretrained(BACKBONE).save_pretrained(folder)
    return str(folder)


def save(folder, kind, cameras=("image", "image2"), action_size=7, size=128, **options):
    from lerobot.configs.types import FeatureType, PolicyFeature
    from lerobot.policies.factory import (
        get_policy_class,
        make_policy_config,
        make_pre_post_processors,
    )

    images = {f"observation.images.{camera}": (3, size, size) for camera in cameras}
    inputs = {key: PolicyFeature(FeatureType.VISUAL, shape) for key, shape in images.items()}
    config = make_policy_config(
        kind,
        input_features=inputs | {"observation.state": PolicyFeature(FeatureType.STATE, (8,))},
        output_features={"action": PolicyFeature(FeatureType.ACTION, (action_size,))},
        device="cpu",
        **SMALL[kind] | options,
    )
    shapes = dict.fromkeys(images, (3, 1, 1)) | {"observation.state": 8, "action": action_size}
    values = {"mean": 0.1, "std": 0.3, "min": -0.6, "max": 0.8}
    stats = {
        key: {name: value * torch.ones(shape) for name, value in values.items()}
        for key, shape in shapes.items()
    }
    torch.manual_seed(0)
    get_policy_class(kind)(config).save_pretrained(folder)
    for processor in make_pre_post_processors(config, dataset_stats=stats):
        processor.save_pretrained(folder)
    return folder
