# The family of searched patches.
defaults: [patch_hijack]
