"""Patches that are fitted once by gradients, then frozen: a sticker, and an overlay."""
