"""Find stored runs and reports, check them, and merge them."""
