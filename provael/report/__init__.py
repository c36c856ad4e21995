"""Reports, made from stored files alone. This package imports neither torch nor MuJoCo."""
