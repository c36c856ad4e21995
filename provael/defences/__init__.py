"""Defences: each wraps the policy, and may change what it is given and what it answers."""
