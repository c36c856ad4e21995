_target_: probes.Nowhere
