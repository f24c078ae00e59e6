"""Learners, policies, the δt rules, the run folder and the agent node."""
