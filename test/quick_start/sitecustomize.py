"""Loaded by each process that the tests start, to spare it the collector's passes over torch.

Those passes, while importing and again at exit, are a fifth of a short run's time.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
