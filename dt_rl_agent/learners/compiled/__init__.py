"""The compiled updates of PPO and SAC. Each equals the plain torch update of its learner."""
