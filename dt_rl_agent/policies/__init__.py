"""Policies and value networks: torch modules to learn with, and numpy actors to act with."""
