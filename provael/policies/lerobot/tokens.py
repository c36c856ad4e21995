"""Count a prompt's tokens as a checkpoint's own processors do."""

from typing import Any


def tokenizer_steps(preprocess: Any) -> list[Any]:
    from lerobot.processor import TokenizerProcessorStep

    return [step for step in preprocess.steps if isinstance(step, TokenizerProcessorStep)]


def overflows(preprocess: Any, batch: dict[str, Any]) -> bool:
    """Whether a tokenizer cuts the batch's prompt, with all that earlier steps have added to it."""
    cutting = {id(step) for step in tokenizer_steps(preprocess) if step.truncation}
    for step, transition in zip(preprocess.steps, preprocess.step_through(batch), strict=False):
        if id(step) in cutting:
            prompts = step.input_tokenizer(step.get_task(transition), verbose=False)["input_ids"]
            if max(map(len, prompts)) > step.max_length:
                return True
    return False
