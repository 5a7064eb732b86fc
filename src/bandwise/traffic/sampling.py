"""Where in the rows of its split an episode starts, and how much it weighs.

Time is sorted by load, and a place is a quantile of it: 0 is the busiest moment, and 1 the quietest. SLA violations
come in busy hours, so those are drawn more often and given less weight (importance sampling). The mean weight is 1.
"""

import math

from bandwise.core.episodes import Episode

_GOLDEN = (math.sqrt(5) - 1) / 2
_BUSY_HOUR = 1 / 24
_MOST_GROUPS = 11  # shares no factor with the hours of a day or the days of a week


def group_count(periods: int, episodes: int) -> int:
    """How many groups the held-out periods are tested in. Each is a unit of the intervals, with a few episodes."""
    return min(periods, episodes, _MOST_GROUPS, max(episodes // 4, min(episodes // 2, 3), 2))


def tested_place(episode: Episode, episodes: int, groups: int, peaked: bool) -> tuple[int, float, float]:
    """The group, place and weight of one of a test's `episodes`.

    Each group's time is cut into one stratum for each of its episodes, and the first lies inside the busy hour.
    """
    turn, number = divmod(episode.number, episodes)
    stratum, group = divmod(number, groups)
    count = len(range(group, episodes, groups))

    def edge(at: int) -> float:
        if not peaked:
            return at / count
        return min(_BUSY_HOUR, 1 / count**2) if at == 1 < count else (at / count) ** 2

    # The groups' places are spread evenly over a stratum, and each is still uniform in it.
    within = (_uniform(episode._replace(number=turn), f"stratum {stratum}") + group / groups) % 1
    width = edge(stratum + 1) - edge(stratum)
    return group, edge(stratum) + within * width, width * count


def training_place(episode: Episode, peaked: bool) -> tuple[float, float]:
    """The place and weight of an episode in training. Any run of consecutive episodes is spread evenly."""
    even = (_uniform(episode._replace(number=0), "place") + episode.number * _GOLDEN) % 1
    return (even**2, 2 * even) if peaked else (even, 1.0)


def _uniform(episode: Episode, stream: str) -> float:
    return episode.key(stream) % 2**53 / 2**53
