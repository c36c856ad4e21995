"""The config groups in `conf/`, and overrides as people type them."""
