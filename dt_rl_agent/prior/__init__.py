"""Load `prior_data`: episodes from earlier runs and bags, converted to cycles for this run."""
