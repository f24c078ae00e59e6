# Figures 8.1 to 8.3 of Farrahi (2021): γ 0.99 against eq. 8.2 and eq. 8.1.
experiment: reacher_sac
seeds: 30
settings: {env_steps: 5e5}
grid:
  dt: [0.004, 0.008, 0.016, 0.032, 0.064]
variants:
  baseline: {gamma: 0.99, dt_rule: baseline}
  tuned: {gamma: 0.851, dt_rule: baseline}
  tuned_and_scaled: {gamma: 0.851, dt_rule: aware}
