"""Features, the model, and the statistic eta0 W."""
