"""The URLLC paper, as `reproduce` sees it."""

from bandwise.papers.paper import Paper
from bandwise.papers.urllc.claims import claims
from bandwise.papers.urllc.experiments import experiments
from bandwise.papers.urllc.figures import figures

PAPER = Paper(
    title="The URLLC paper",
    source='Huang, Xie and Cheriet, "Reinforcement learning-based hybrid spectrum resource allocation scheme for the '
    'high load of URLLC services", EURASIP JWCN 2020:250.',
    reading="Our copy lacks the paper's table of parameters, so the pools, the window and the length of a burst are "
    "ours, and rankings say more than levels. We show the learner its window sorted by length, and hide the choices "
    "that do not fit. As printed, the window is in order of age and nothing is hidden.",
    scenario="urllc-paper",
    experiments=experiments,
    claims=claims,
    figures=figures,
)
