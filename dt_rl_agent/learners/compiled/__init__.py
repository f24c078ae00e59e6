"""The compiled updates of PPO and SAC. Each computes the same as its learner's torch update."""
