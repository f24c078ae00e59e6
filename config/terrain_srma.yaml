# SRMA drives a mobile base over uneven ground. The values are our own: see docs/learners.md.
/**:
  ros__parameters:
    task: terrain
    algorithm: srma
    dt: 0.1
    env_steps: 400000
    normalize: false

    # Tuned at base_dt. Change dt alone: dt_rule adapts these.
    base_dt: 0.1
    dt_rule: aware
    gamma: 0.98
    policy: cauchy
    sigma: 0.5
    learning_rate: 0.0005
    max_step: 0.5
