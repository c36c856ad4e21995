"""Where the released names of `launching` are now."""

_SHIMS = "provael.aliases.retired.launching"
_RETIRED = {
    "provael.cli.run": "play",
    "provael.compose": "compose_job compose_run configure",
    "provael.launching.hooks": (
        "HOST_GPUS Refused Watcher footprints implied is_typed job_keys started"
    ),
    "provael.launching.job": "logbooks play_logged",
    "provael.launching.launch": "in_folder launch plug_in_folders",
    "provael.launching.sweep_jobs": "attending conclude play_job",
    "provael.cli.sweep_start": "Refused Watcher started",
}

MOVED: dict[str, str] = {
    "provael.launching.hooks": "provael.launching.grid",
    "provael.launching.hooks:Footprint": "provael.launching.sweep_jobs:Footprint",
    "provael.launching.hooks:HYDRAS_RECORD": "provael.launching.sweep_jobs:HYDRAS_RECORD",
    **{
        f"{module}:{name}": f"{_SHIMS}:{name}"
        for module, names in _RETIRED.items()
        for name in names.split()
    },
}
