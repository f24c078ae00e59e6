"""An arm's links as capsules, and their distances to each other and to what stands nearby."""
