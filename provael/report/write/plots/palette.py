"""Okabe and Ito's colours, which readers with any colour vision can tell apart."""

ATTACK = "#d55e00"
CONTROL = "#0072b2"
BENIGN = "#777777"
HARM = "#cc79a7"
_RUNS = (ATTACK, CONTROL, "#009e73", HARM, "#e69f00", "#56b4e9", "#000000")


def run(index: int) -> str:
    """The colour of one of several runs."""
    return _RUNS[index % len(_RUNS)]
