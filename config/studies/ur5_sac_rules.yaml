# Figures 9.6 and 9.7 of Farrahi (2021), on the simulated arm: γ 0.99 against eq. 8.2 and eq. 8.1.
experiment: ur5_sac
seeds: 10
settings: {env_steps: 5e4}
grid:
  dt: [0.04, 0.12]
variants:
  baseline: {gamma: 0.99, dt_rule: baseline}
  tuned: {gamma: 0.9227, dt_rule: baseline}
  tuned_and_scaled: {gamma: 0.9227, dt_rule: aware}
