"""Models of the files that a run stores. They import neither torch nor MuJoCo."""
