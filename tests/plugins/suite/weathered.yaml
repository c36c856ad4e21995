_target_: planted.Weathered
no_room_for: null
