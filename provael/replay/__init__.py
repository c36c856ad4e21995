"""`policy=replay`: play a report's recorded actions again, to audit its episodes."""
