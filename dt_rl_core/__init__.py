"""What the env side and the agent side share."""

__version__ = "0.1.0"
