"""`plan`: the least bandwidth, or the most traffic, at which each policy meets a goal."""
