"""Find a study's notices: its flags, alarms and caveats, and all that blocks a pass."""
