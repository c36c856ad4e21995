# Compresses each frame.
_target_: provael.defences.frames.Jpeg
quality: 75
