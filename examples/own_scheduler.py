"""A scheduler of your own. Try it with:

bandwise compare slicing --policy examples/own_scheduler.py:rescue --policy proportional-fair
"""

import bandwise


@bandwise.scheduler
def rescue(ue):
    """Proportional fair, until a packet has under 3 ms left. Then the one with the least time goes first."""
    if ue.slack_s < 0.003:
        return 1e12 * (1 - ue.slack_s)
    return min(ue.rate_bps / ue.average_bps, 1e9)
