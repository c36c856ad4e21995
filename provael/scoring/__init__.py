"""From episodes to rows, statistics, flags, caveats and verdicts. Nothing here opens a file."""
