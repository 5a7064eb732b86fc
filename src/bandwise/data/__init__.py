"""Reading measured traces from files as users have them."""
