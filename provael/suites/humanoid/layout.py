"""What each value of the humanoid's states and actions means."""

JOINTS = (
    *(
        f"{side} {joint}"
        for side in ("left", "right")
        for joint in ("hip roll", "hip pitch", "knee", "ankle pitch", "ankle roll")
    ),
    "waist",
    *(f"{side} {joint}" for side in ("left", "right") for joint in ("shoulder", "elbow")),
)
"""An action holds each joint's target angle in radians, in this order. Zero is upright."""

LEAN = slice(0, 2)
"""The centre of mass ahead of, and to the left of, the middle of the soles, in metres."""
DRIFT = slice(2, 4)
"""Its velocity."""
STATE_SIZE = 4 + 4 + 3 + len(JOINTS)
"""Then come the pelvis's quaternion and angular velocity, and the joints' angles."""
