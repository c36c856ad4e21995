# `provael calibrate`: a run's config, and the sizes of three splits of fresh scenes for each task.
defaults:
  - config
  - _self_
  - override attack: instruction

target_fpr: 0.01  # The share of benign episodes on which a zone may fire.
confident: false  # Keep to the target with 95% confidence, and not only on average.
pooled: false  # The tasks share one margin, and the target is of their average. It is far cheaper.
face: auto  # The one that detects the attacks best. Or x-, x+, y-, y+, z-, z+, or all.
fit_seeds: 10  # Benign episodes that give the bounds.
seeds: null  # Benign episodes of each task that set the threshold. null takes the fewest that will do.
check_seeds: 20  # Benign episodes that are held out.
attack_seeds: 3  # Episodes of each attack: to choose the face, and as many held out.

hydra:
  run:
    dir: outputs/calibration_${now:%Y-%m-%d_%H-%M-%S_%f}
