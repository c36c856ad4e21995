"""Objectives: what a search tries to make the policy do. Any search takes any of them."""
