"""Leaderboards: entries are ranked into boards, and boards are written as pages and plots."""
