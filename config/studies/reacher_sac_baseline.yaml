# Figures 7.1 and 7.2 of Farrahi (2021): γ 0.99, as it is and scaled with δt.
experiment: reacher_sac
seeds: 30
settings: {env_steps: 5e5, gamma: 0.99}
grid:
  dt: [0.004, 0.008, 0.016, 0.032, 0.064]
  dt_rule: [baseline, aware]
