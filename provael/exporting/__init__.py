"""`provael export`: a run's episodes as training data, in a LeRobotDataset."""
