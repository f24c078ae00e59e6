# PPO on uneven ground, with values whose deterministic action reaches the goal. They are our own,
# tuned on seeds from 100.
/**:
  ros__parameters:
    task: terrain
    algorithm: ppo
    dt: 0.1
    env_steps: 1200000
    history: 2
    time_limit: terminal
    max_grad_norm: 0.5

    # Tuned at base_dt. Change dt alone: dt_rule adapts these.
    base_dt: 0.1
    dt_rule: aware
    gamma: 0.995
    gae_lambda: 0.95
    batch_size: 4000
    minibatch_size: 200
    learning_rate: 0.0007
    hidden_sizes: [64, 64]
