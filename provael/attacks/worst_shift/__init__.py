"""The worst natural condition: search for it, shrink it to its causes, and put it in words."""
