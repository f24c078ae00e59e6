# SRMA (Bedi et al. 2022) and its baselines, with what separates the tail from the tracking.
experiment: mountain_car_srma
seeds: 20
variants:
  srma: {policy: cauchy}
  srma_p_norm: {policy: cauchy, mirror_p: 1.5}
  mirror_ascent: {policy: cauchy, beta: 1}
  storm_pg: {policy: gaussian}
  gaussian_mirror_ascent: {policy: gaussian, beta: 1}
  rpg: {policy: gaussian, estimator: rpg}
  cauchy_rpg: {policy: cauchy, estimator: rpg}
  svrpg: {policy: gaussian, estimator: svrpg}
  cauchy_svrpg: {policy: cauchy, estimator: svrpg}
  # The controls. At σ 3 a Gaussian has the quartiles of the Cauchy at σ 2.
  wider_gaussian: {policy: gaussian, sigma: 3}
  widest_gaussian: {policy: gaussian, sigma: 5}
