# Searched offsets on the state.
defaults: [targeted_hijack]
