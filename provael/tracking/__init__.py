"""Log finished runs to MLflow. The files are the record, so a failure here only warns."""

import lazy_loader

# The process that talks to MLflow imports this package too, and must not wait for the rest of it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
