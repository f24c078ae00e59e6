# Figures 7.3 and 7.4 of Farrahi (2021): twelve values of γ at each δt.
experiment: reacher_sac
seeds: 30
settings: {env_steps: 5e5, dt_rule: baseline}
grid:
  dt: [0.004, 0.008, 0.016, 0.032, 0.064]
  gamma: [0.2763, 0.5256, 0.725, 0.8515, 0.9227, 0.9606, 0.9801, 0.99, 0.995, 0.9975, 0.9987, 1]
