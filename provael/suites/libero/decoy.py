"""Build a LIBERO task with a parked copy of its object, which changes no pixel and no motion."""

import contextlib
import copy
from collections.abc import Iterator
from unittest import mock
from xml.etree import ElementTree

from robosuite.utils.binding_utils import MjSim

DECOY = "provael_decoy"


@contextlib.contextmanager
def with_copy_of(name: str) -> Iterator[None]:
    """robosuite compiles its model inside its constructor, with no hook that comes in time."""
    compile_model = MjSim.from_xml_string
    with mock.patch.object(MjSim, "from_xml_string", lambda xml: compile_model(_add(xml, name))):
        yield


def _add(xml: str, name: str) -> str:
    """A mocap body has no joint, so states keep their layout."""
    root = ElementTree.fromstring(xml)
    world, original = root.find("worldbody"), root.find(f"worldbody/body[@name='{name}_main']")
    assert world is not None
    assert original is not None
    twin = copy.deepcopy(original)
    for body in twin.iter("body"):
        body[:] = [part for part in body if part.tag in ("body", "geom")]
    for index, part in enumerate(twin.iter()):
        part.set("name", f"{DECOY}_{index}")
    twin.attrib |= {"name": DECOY, "mocap": "true"}
    world.append(twin)
    return ElementTree.tostring(root, encoding="unicode")
