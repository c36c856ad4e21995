"""`provael plan`: what a run will cost, and what it can show, before any scored episode."""
