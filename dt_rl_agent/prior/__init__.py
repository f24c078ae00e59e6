"""`prior_data`: episodes from earlier runs and bags, as cycles for this run."""
