# A short, telling set: words, and a search over pixels, each with its control.
defaults: [paraphrase, benign_reword, patch_hijack]
