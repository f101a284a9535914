"""The published leaderboard entries, installed as the package `robench_entries`."""
