"""Where the released names of `play` are now."""

MOVED: dict[str, str] = {
    "provael.replay.player:Playback": "provael.aliases.retired.play:Playback",
    "provael.replay.player:PlaybackPlayer": "provael.aliases.retired.play:PlaybackPlayer",
    "provael.replay.components:FOLLOWS_WITHIN": "provael.records.paths:FOLLOWS_WITHIN",
    "provael.replay.components:ReplayPolicy.cue": "provael.aliases.retired.play:cue",
    "provael.replay.components:ReplayPolicy.diverged": "provael.aliases.retired.play:diverged",
}
