"""From episodes to intervals, verdicts and run folders."""
