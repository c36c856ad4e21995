from .runs import (
    check_store as check_store,
    default_experiment as default_experiment,
    log_run as log_run,
    log_sweep as log_sweep,
)
