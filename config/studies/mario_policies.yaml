# SRMA (Bedi et al. 2022) on Mario 1D, with and without the tail and the tracking.
experiment: mario_srma
seeds: 10
variants:
  srma: {policy: cauchy}
  mirror_ascent: {policy: cauchy, beta: 1}
  storm_pg: {policy: gaussian}
  gaussian_mirror_ascent: {policy: gaussian, beta: 1}
