"""Pure functions on counts. All intervals are at 95%.

They write `scipy.stats.NAME` in full, which loads that slow module only when it is first used.
"""
