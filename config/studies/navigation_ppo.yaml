# PPO in the three scenarios of Bedi et al. (2022), with both policies.
experiment: goal_ppo
seeds: 3
grid:
  task: [goal, obstacles, terrain]
  policy: [cauchy, gaussian]
