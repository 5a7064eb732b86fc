"""`python -m bandwise`."""

from bandwise.cli.main import main

main()
