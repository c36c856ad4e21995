_target_: masking.Masked
checkpoint: reach
