"""`prior_data`: episodes from earlier runs and bags, as transitions for this run."""
