# Reduces the text to the nearest of the suite's commands.
_target_: provael.defences.text.TextFilter
