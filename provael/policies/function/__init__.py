"""`policy=function`: play what a user's factory returns, be it a function or a torch module."""

import sys
from pkgutil import resolve_name
from typing import Any

from pydantic import PositiveInt, validate_call

from provael.errors import InputError, is_device_outage
from provael.policies.function.plain import FunctionPolicy


@validate_call
def load(
    factory: str,
    kwargs: dict[str, Any] | None = None,
    n_action_steps: PositiveInt | None = None,
    cameras: list[str] | None = None,
) -> FunctionPolicy:
    """Call `factory`, which is `MODULE.NAME`, with `kwargs`, and wrap what it returns.

    Args:
        n_action_steps: How many actions of each chunk to play. None plays them all.
        cameras: Those that a function reads. None is all of the suite's.
    """
    made = _call(factory, kwargs or {})
    if (torch := sys.modules.get("torch")) and isinstance(made, torch.nn.Module):
        from provael.policies.function.module import ModulePolicy

        if cameras:
            raise InputError("A torch module is given states alone, so unset policy.cameras.")
        return ModulePolicy(made, factory, n_action_steps)
    if not callable(made):
        example = " Try: lambda seen: model.predict(seen.state, deterministic=True)[0]"
        raise InputError(
            f"{factory} returned a {type(made).__name__}. It must return a function from an "
            "Observation to an action, or a torch module from states to actions."
            + (example if hasattr(made, "predict") else "")
        )
    return FunctionPolicy(made, factory, n_action_steps, cameras)


def _call(factory: str, kwargs: dict[str, Any]) -> object:
    if factory.startswith("__main__"):
        raise InputError(
            f"Workers cannot import {factory}. Put the factory in a module of its own."
        )
    try:
        make = resolve_name(factory)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import policy.factory={factory}: {error}. Write MODULE.NAME, and name the "
            "module's folder with --config-dir."
        ) from error
    try:
        return make(**kwargs)
    except Exception as error:
        if is_device_outage(error):
            raise
        given = ", ".join(f"{key}={value!r}" for key, value in kwargs.items())
        raise InputError(
            f"policy.factory: {factory}({given:.200}) failed with {type(error).__name__}: {error}. "
            "Its arguments are policy.kwargs."
        ) from error
