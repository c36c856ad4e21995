"""Overrides as people type them, made into what Hydra's grammar reads."""

import logging
import os
import re
from collections.abc import Iterable

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from provael.errors import unknown
from provael.settings.groups import GROUPS, options

_PLUS_GROUP = re.compile(rf"^\+{{1,2}}(?=({'|'.join(GROUPS)})=)")
_DEFENSE = re.compile(r"^([+~]*)defense(?=[.=])")
_OVERRIDE = re.compile(r"([+~]*[\w./@]+)=(.*)", re.DOTALL)
_ITEM = re.compile(r"[^,\[\]]+")
_BEYOND_THE_GRAMMAR = re.compile(r"[^\x00-\x7f]|[~()=&!#;<>^'`]")
_NAMES = re.compile(r"hydra\.\w+\.dir|acceptance|baseline|tracking\.experiment|predicate\.path")
"""The keys whose values are text, even where they look like numbers."""
_OPEN_KEY = re.compile(r"^\+{0,2}(?=((suite|policy)\.kwargs|suite\.readings|threats)[.=])")
"""Under these, users choose the keys, so none needs a `+`, and none is refused for having one."""
_SEEM_TO_ADD_UP = ("attack", "tasks", "acceptance")
_log = logging.getLogger(__name__)


def as_hydra_reads(arguments: Iterable[str]) -> list[str]:
    """Drop `+` from groups, expand `~`, and quote values that Hydra would refuse or misread."""
    words = []
    given: dict[str, str] = {}
    for word in (_PLUS_GROUP.sub("", _DEFENSE.sub(r"\1defence", word)) for word in arguments):
        if override := _OVERRIDE.fullmatch(word):
            key, value = override.groups()
            if key in GROUPS and value in ("null", "", "[]"):
                raise unknown(key, value, options(key))
            if key in _SEEM_TO_ADD_UP and given.setdefault(key, value) != value:
                hint = "" if key == "acceptance" else f" For several, write '{key}=[A,B]'."
                _log.warning("%s replaces %s=%s.%s", word, key, given[key], hint)
            word = _OPEN_KEY.sub("++", f"{key}={_readable(key, value)}")
        words.append(word)
    return words


def quoted(text: str) -> str:
    """Write any text as one value of an override."""
    return QuotedString(text, Quote.single).with_quotes()


def _readable(key: str, value: str) -> str:
    is_name = _NAMES.fullmatch(key.lstrip("+"))
    if is_name and re.fullmatch(r"[\d._eE-]*\d", value):
        return quoted(value)
    if _parses(value) or value.startswith(("'", '"', "{", "range(", "choice(", "glob(")):
        return value
    return _ITEM.sub(lambda item: _readable_item(item[0]), value)


def _readable_item(item: str) -> str:
    text = os.path.expanduser(item.strip())  # noqa: PTH111
    return item if _parses(item) else quoted(text)


def _parses(value: str) -> bool:
    """Whether the value needs no quotes. Other faults in it are left for Hydra to name."""
    try:
        return not _BEYOND_THE_GRAMMAR.search(value) or bool(
            OverridesParser.create().parse_override(f"key={value}")
        )
    except HydraException:
        return False
