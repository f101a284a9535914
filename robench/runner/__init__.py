"""Plan, fit, search, score and store."""
