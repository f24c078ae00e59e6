"""`dt-rl choose-dt`: train at several δt in simulation, and advise one."""
