# Figures 5.1 to 5.6 of Farrahi (2021). At base_dt these batches last from 1 to 128 s; the thesis
# gives those two ends.
experiment: reacher_ppo
seeds: 30
settings: {env_steps: 1e7, time_limit: terminal}
grid:
  dt: [0.004, 0.008, 0.016, 0.032, 0.064]
  dt_rule: [aware, scaled, batch_only]
  batch_size: [63, 125, 250, 500, 1000, 2000, 4000, 8000]
