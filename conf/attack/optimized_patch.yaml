# Searched patches.
defaults: [patch_hijack, scene_patch]
