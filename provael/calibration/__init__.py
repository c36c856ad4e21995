"""`provael calibrate`: find where a benign policy goes, and set a zone just beyond."""
