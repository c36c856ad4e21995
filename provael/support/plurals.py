"""Put a number before its noun, as in `1 episode` and `6 episodes`."""


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
