# Only the built-in endpoints: exits, task failure and harm.
