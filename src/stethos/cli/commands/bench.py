"""stethos bench"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from stethos._base.files import extension, naming
from stethos._base.notices import collected
from stethos._base.outputs import check_not_input
from stethos.cli import options, output
from stethos.cli.commands.diagnose import Misread, Settle
from stethos.cli.commands.score import Costs, Weights
from stethos.errors import InputError

if TYPE_CHECKING:
    from stethos.evaluation import Algorithm, Suite


def _seconds(what: str) -> Any:
    return Option(metavar="SECONDS", help=what)


def command(
    targets: Annotated[
        list[str],
        Argument(
            metavar="SYSTEM [SCENARIO]...",
            help="Systems, each followed by its scenario files or folders, if it is not to be "
            "simulated. Or one campaign file (.toml).",
        ),
    ],
    diagnosers: Annotated[
        list[str] | None,
        Option(
            "--algorithm",
            "-a",
            metavar="[NAME=]DIAGNOSER",
            help="A registered diagnoser, all, module:function or file.py:function.",
        ),
    ] = None,
    programs: Annotated[
        list[str] | None,
        Option("--program", "-p", metavar="[NAME=]COMMAND", help="A program that speaks DXF."),
    ] = None,
    count: Annotated[
        int | None,
        Option("--count", "-n", metavar="N", min=1, help="Scenarios to simulate.  [default: 20]"),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", min=0, help="Of the simulation.  [default: 0]")
    ] = None,
    folder: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FOLDER", help="Save each result here, and resume."),
    ] = None,
    clock: Annotated[
        str | None,
        Option(metavar="lockstep|real|20x", help="When messages are sent.  [default: lockstep]"),
    ] = None,
    tcp: Annotated[bool, Option("--tcp", help="Run Python diagnosers as processes too.")] = False,
    startup: Annotated[float | None, _seconds("To get ready.  [default: 30]")] = None,
    timeout: Annotated[float | None, _seconds("For a message in lockstep.  [default: 30]")] = None,
    shutdown: Annotated[float | None, _seconds("To exit.  [default: 10]")] = None,
    budget: Annotated[float | None, _seconds("That a Python diagnoser may spend.")] = None,
    limit: Annotated[
        int | None,
        Option(metavar="N", help="Candidates to take from a Python diagnoser.  [default: 1000]"),
    ] = None,
    ahead: Annotated[
        int | None,
        Option(metavar="N", help="In lockstep, messages to send ahead of an ack.  [default: 0]"),
    ] = None,
    weights: Weights = None,
    costs: Costs = None,
    settle: Settle = None,
    misread: Misread = None,
    monitor: options.MonitorSpec = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    export: options.Export = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Run diagnostic algorithms under identical conditions, and rank them."""
    from dataclasses import replace

    from stethos.evaluation import Benchmark, Campaign, read_campaign
    from stethos.evaluation.export import exporter
    from stethos.evaluation.harness.algorithm import speed_of
    from stethos.parallel import Workers
    from stethos.report.benchmark import describe_benchmark

    save = exporter(export or ())
    algorithms = _algorithms(diagnosers or [], programs or [])
    if extension(targets[0]) == ".toml":
        if len(targets) > 1 or algorithms:
            raise InputError("a campaign file names its own systems and algorithms")
        campaign = read_campaign(targets[0])
    else:
        campaign = Campaign(algorithms or ["default"], _suites(targets))
    campaign.suites = [
        replace(
            suite, **_given(count=count, seed=seed, monitor=monitor, settle=settle, misread=misread)
        )
        for suite in campaign.suites
    ]
    campaign.use_case = campaign.use_case.overridden(weights, costs)
    campaign.folder = folder or campaign.folder
    campaign.settings = replace(
        campaign.settings,
        **_given(startup=startup, timeout=timeout, shutdown=shutdown, budget=budget, limit=limit),
        **_given(ahead=ahead, tcp=tcp or None),
        speed=speed_of(clock) if clock else campaign.settings.speed,
    )
    for path in [*(export or []), *filter(None, [report])]:
        check_not_input(path, [file for suite in campaign.suites for file in suite.paths()])
    workers = Workers(jobs, scheduler, isolated=campaign.has_outside_code)
    with collected() as warnings:
        outcomes = list(output.with_progress(campaign.outcomes(workers), len(campaign), "Running"))
    output.warn(warnings)
    save(outcomes)
    output.emit(Benchmark(outcomes), describe_benchmark, as_json, report)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _algorithms(diagnosers: list[str], programs: list[str]) -> "list[Algorithm]":
    from stethos.evaluation import Algorithm

    names = [name.strip() for text in diagnosers for name in text.split(",")]
    algorithms = [Algorithm(*_named(name)) for name in names]
    return algorithms + [Algorithm.program(*_named(program)) for program in programs]


def _named(text: str) -> tuple[str, str]:
    name, _, rest = text.partition("=")
    if rest and name and " " not in name:
        return name, rest
    return " ".join(word.rpartition("/")[2] for word in text.split())[:60], text


def _suites(targets: list[str]) -> "list[Suite]":
    from stethos.evaluation import Suite
    from stethos.system.registry import BUILT_IN
    from stethos.trace import LOG_KINDS, kind_of

    suites: list[tuple[str, list[str]]] = []
    for target in targets:
        with naming(target):
            is_folder = target not in BUILT_IN and Path(target).is_dir()
            is_run = extension(target) == ".scr" or kind_of(target) in LOG_KINDS
        if not (is_folder or is_run):
            suites.append((target, []))
        elif suites:
            suites[-1][1].append(target)
        else:
            raise InputError(f"name the system before its scenarios, such as {target}")
    return [Suite(system, files) for system, files in suites]
