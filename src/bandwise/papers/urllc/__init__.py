"""The URLLC paper: a policy gradient schedules packets over two bands."""
