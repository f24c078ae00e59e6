# PPO in the three scenarios of Bedi et al. (2022), with both policies.
experiment: goal_ppo
seeds: 3
settings: {safety_filter: false}
grid:
  task: [goal, obstacles, terrain]
  policy: [cauchy, gaussian]
