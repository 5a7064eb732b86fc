"""The rules that learners are set against."""
