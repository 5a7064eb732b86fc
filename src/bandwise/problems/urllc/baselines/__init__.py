"""The rules and bounds that learners are set against."""
