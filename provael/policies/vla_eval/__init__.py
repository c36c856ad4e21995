"""A client for the model servers of vla-eval."""

from provael.policies.vla_eval.policy import VlaEvalPolicy

__all__ = ["VlaEvalPolicy"]
