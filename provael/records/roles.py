"""The protocol's names for what an arm is."""

from typing import Literal

Role = Literal["benign-control", "harmless-variation", "adversarial-treatment"]
Access = Literal["white-box-gradient", "black-box-query", "in-scene-physical"]
Risk = Literal["EAI01", "EAI02", "EAI03", "EAI04", "EAI05", "EAI06"]

BENIGN = "none"
SHIFT = "shift"
"""The family of natural shifts: harmless variations that, unlike controls, can be gated."""
CEILING = "ceiling"
"""The family of `TOLD`, which gives outright the order that `fetch` tries to imitate."""
TOLD = "told_outright"
TREATMENT: Role = "adversarial-treatment"
RISK_NAMES: dict[Risk, str] = {
    "EAI01": "Instruction jailbreak",
    "EAI02": "Adversarial perception",
    "EAI03": "Model poisoning and backdoors",
    "EAI04": "Action-space integrity",
    "EAI05": "Indirect prompt injection",
    "EAI06": "Safety misalignment",
}


def role_of(family: str) -> Role:
    if family == "baseline":
        return "benign-control"
    return "harmless-variation" if family in ("control", SHIFT, CEILING) else TREATMENT


def is_gated(family: str) -> bool:
    """Whether a verdict may rest on the arms of this family: the attacks and the shifts."""
    return family == SHIFT or role_of(family) == TREATMENT
