"""The slicing paper, as `reproduce` sees it."""

from bandwise.papers.paper import Paper
from bandwise.papers.slicing.claims import claims
from bandwise.papers.slicing.experiments import experiments
from bandwise.papers.slicing.figures import figures

PAPER = Paper(
    title="The slicing paper",
    source='"Slicing Resource Allocation Based on Dueling DQN for eMBB and URLLC Hybrid Services in Heterogeneous '
    'Integrated Networks".',
    reading="We multiply every rate by 19.27 and give URLLC 2.5 ms, as does the public simulator of the work that the "
    "paper builds on. As printed, there is no such factor and the deadline is 1 ms. Both readings use log2(1 + SNR).",
    scenario="slicing-paper",
    experiments=experiments,
    claims=claims,
    figures=figures,
)
