"""Statistics, tables, plots and leaderboards. They read records, and never import torch."""
