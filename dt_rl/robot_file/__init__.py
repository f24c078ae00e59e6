"""`dt-rl robot`: writes an arm's robot file, from its URDF or from a running stack."""
