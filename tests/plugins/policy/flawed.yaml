_target_: flawed.Policy
flaw: null
weights: null
variable: null
host: null
