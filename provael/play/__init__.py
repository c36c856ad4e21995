"""Playing episodes. This side writes what happened, and scores nothing."""
