# SRMA in the three scenarios of Bedi et al. (2022), with both policies.
experiment: goal_srma
seeds: 3
grid:
  task: [goal, obstacles, terrain]
  policy: [cauchy, gaussian]
