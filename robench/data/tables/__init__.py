"""Graphs from tables of nodes and links, as people save them."""
