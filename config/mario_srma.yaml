# SRMA on Mario 1D. The values are our own: see docs/learners.md.
/**:
  ros__parameters:
    task: mario
    algorithm: srma
    dt: 0.1
    env_steps: 15000
    normalize: false

    # Tuned at base_dt. Change dt alone: dt_rule adapts these.
    base_dt: 0.1
    dt_rule: aware
    gamma: 0.97
    policy: cauchy
    sigma: 0.05
    learning_rate: 0.0002
    max_step: 0.002
