blank_frames:
  _target_: probes.BlankFrames
other_object:
  _target_: probes.OtherObject
