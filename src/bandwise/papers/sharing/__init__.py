"""The sharing paper: operators learn when to borrow each other's bands."""
