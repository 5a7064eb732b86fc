"""The slicing paper: Dueling DQN divides a cell between eMBB and URLLC."""
