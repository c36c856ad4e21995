# Finds a region that does not look like its surroundings, and fills it in.
_target_: provael.defences.frames.PatchMask
window: 0.125  # Over which roughness is averaged, as a share of the frame's side.
threshold: 45  # Over the frame's median roughness, in levels of 255. Benign frames reach 44.
