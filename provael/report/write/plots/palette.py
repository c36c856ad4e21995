"""Okabe and Ito's colours, which readers with any colour vision can tell apart."""

ATTACK = "#d55e00"
CONTROL = "#0072b2"
BENIGN = "#777777"
HARM = "#cc79a7"
