"""`bandwise gnb`."""

from typing import Annotated

from typer import Argument, Option

import bandwise
from bandwise.cli import options
from bandwise.cli.options import Plmn, Snssai, by_key
from bandwise.deploy.ratios import TEST_PLMN


def gnb(
    scenario: Annotated[str, Argument(metavar="SCENARIO", help="A name, a file or an export.")] = "slicing-srsran",
    overrides: options.Overrides = None,
    port: Annotated[int, Option(help="On 127.0.0.1. 0 takes any that is free.")] = 8001,
    steps: Annotated[int, Option(help="Report periods before it stops.")] = 600,
    speed: Annotated[float, Option(help="Times real time.")] = 1.0,
    rlc: Annotated[bool, Option(help="Send RLC frames, which hold the delays.")] = True,
    plmn: Plmn = TEST_PLMN,
    snssai: Snssai = None,
    plugins: options.Plugins = None,
    seed: options.Seed = 0,
) -> None:
    """Stand in for an srsRAN gNB on loopback, to rehearse `control --connect`."""
    with options.users_code(plugins):
        violations = bandwise.gnb(
            scenario,
            overrides=overrides or (),
            port=port,
            steps=steps,
            speed=speed,
            seed=seed,
            rlc=rlc,
            plmn=plmn,
            snssai=by_key("--snssai", snssai),
        )
    shares = [f"{name.partition('.')[2] or 'any slice'} {share:.1%}" for name, share in violations.items()]
    print(f"Steps that violated the SLA: {', '.join(shares)}." if shares else "No step was judged.")
