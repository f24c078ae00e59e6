"""Code that both dt_rl_env and dt_rl_agent use."""

__version__ = "0.1.0"
