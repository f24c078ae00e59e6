# Section 4.2 of Farrahi (2021): the search for the best sizes at each δt. The thesis gives the
# ends of both ranges, and that each has five values.
experiment: reacher_ppo
seeds: 30
settings: {env_steps: 1e7, time_limit: terminal, dt_rule: baseline}
grid:
  dt: [0.004, 0.008, 0.016, 0.032, 0.064]
  batch_size: [500, 1000, 2000, 4000, 8000]
  minibatch_size: [12, 25, 50, 100, 200]
