"""The control loop, the fault checks and the guard, which stand between any task and any robot."""
