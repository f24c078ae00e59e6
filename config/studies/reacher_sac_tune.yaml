# For `dt-rl tune`: the search for γ at 16 ms in section 8.2 of Farrahi (2021).
experiment: reacher_sac
seeds: 30
settings: {env_steps: 5e5}
grid:
  gamma: [0.2763, 0.5256, 0.725, 0.8515, 0.9227, 0.9606, 0.9801, 0.99, 0.995, 0.9975, 0.9987, 1]
