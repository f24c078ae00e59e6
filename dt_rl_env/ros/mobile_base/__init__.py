"""The topics and the simulated driver of a mobile base."""
