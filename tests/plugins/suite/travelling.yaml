_target_: travelling.Travelling
alike: false
