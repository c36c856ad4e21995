_target_: flawed.Guard
flaw: null
