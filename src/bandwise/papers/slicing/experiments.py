"""Four learners; borrowing on and off; four PRB widths; and the model as printed."""

from bandwise.papers.paper import Experiment

DUELING = "dueling-dqn"
RIVALS = ("q-table", "dqn", "double-dqn")
OTHER_WIDTHS = {"block-90": "0.09 MHz", "block-200": "0.2 MHz", "block-400": "0.4 MHz"}


def experiments(quick: bool) -> list[Experiment]:
    """Exploration takes 40% of training, so at 5,000 steps it ends at 2,000, where the paper's curves level off."""
    size = {"training.steps": 640, "evaluation.episodes": 16} if quick else {"training.steps": 5000}
    deadline = {"slices.urllc.deadline": "1 ms"}
    return [
        Experiment("learners", (DUELING, *RIVALS, "static", "tuned"), size),
        Experiment("no-borrowing", (DUELING, "static"), size | {"borrowing": False}),
        *(Experiment(key, (DUELING, "static"), size | {"cell.block": width}) for key, width in OTHER_WIDTHS.items()),
        Experiment("unclipped", (DUELING,), size | {"reward": "utility"}),
        Experiment("printed-deadline", (DUELING,), size | deadline),
        Experiment("printed", (DUELING,), size | deadline | {"cell.rate_gain": 1}),
    ]
