"""Statistics, tables, plots and leaderboards. Nothing here imports torch."""
