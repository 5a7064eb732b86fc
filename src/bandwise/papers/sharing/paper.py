"""The sharing paper, as `reproduce` sees it."""

from bandwise.papers.paper import Paper
from bandwise.papers.sharing.claims import claims
from bandwise.papers.sharing.experiments import experiments, over_time
from bandwise.papers.sharing.figures import figures

PAPER = Paper(
    title="The sharing paper",
    source='"Cellular Licensed Band Sharing Technology Among Mobile Operators: A Reinforcement Learning Perspective", '
    "Wireless Personal Communications, doi:10.1007/s11277-021-08432-0.",
    reading="Our copy lacks the paper's algorithm and figures, so the reward is our reading of its aims. We take the "
    "arrival rate to be each operator's in each cell, cap the rate at 7.4 bit/s/Hz, and score the second half of a "
    "run. As printed, the rate has no cap. Both readings add noise, and give the networks a linear output.",
    scenario="sharing-paper",
    experiments=experiments,
    claims=claims,
    figures=figures,
    instrument=over_time,
)
