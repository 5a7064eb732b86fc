"""An episode's packets on their own, for the bounds that may know them all."""

from collections.abc import Iterator

import numpy as np

from bandwise.compiled.jit import kernel
from bandwise.core.arrays import Records
from bandwise.core.episodes import Episode
from bandwise.problems.urllc.engine.arrivals import begin_arrivals, draw_packet
from bandwise.problems.urllc.engine.building import layout_of
from bandwise.problems.urllc.engine.dynamics import env_view
from bandwise.problems.urllc.engine.state import PACKET, World
from bandwise.problems.urllc.scenario import UrllcScenario

_CHUNK = 2**14


@kernel
def _draw(world: World, packets: Records) -> int:
    """Draw the next packets of environment 0, and return how many there were."""
    env, count = env_view(world, 0), 0
    if env.state.arrivals == 0:
        begin_arrivals(env)
    while count < len(packets) and env.state.next_arrival < env.system.steps:
        draw_packet(env, packets[count])
        count += 1
    return count


def packet_chunks(scenario: UrllcScenario, episode: Episode) -> Iterator[Records]:
    """The packets that every policy meets in an episode, in order of arrival, in at least one chunk."""
    layout, count = layout_of(scenario), _CHUNK
    world = layout.new_world(1)
    world.states["start"] = layout.starts([episode])
    while count == _CHUNK:
        packets = np.empty(_CHUNK, PACKET)
        count = _draw(world, packets)
        yield packets[:count].copy()


def packets_of(scenario: UrllcScenario, episode: Episode) -> Records:
    """All of an episode's packets at once."""
    return np.concatenate(list(packet_chunks(scenario, episode)))
