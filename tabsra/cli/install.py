"""The commands that show or run a whole installation: `demo`, `serve` and `api`."""

import gc
import logging
import sys
from contextlib import suppress
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from tabsra.cli.console import AsJson, finish, prefect_server, say, showing_progress
from tabsra.cli.train import RUN_MODULES, RUN_STAGES
from tabsra.core.network import listen
from tabsra.core.secrets import given_or_kept
from tabsra.workflows.workspace import Workspace, require_distinct

Folder = Annotated[Path | None, typer.Argument(metavar="[DIR]", help="A new or empty folder.")]
Projects = Annotated[list[Path], typer.Argument(metavar="PROJECT...", help="Project files.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
API_KEY = "TABSRA_API_KEY"


def demo(folder: Folder = None, as_json: AsJson = False) -> None:
    """Generate a loan portfolio, and take it through the whole life cycle."""
    names = (Path("tabsra-demo" if n == 1 else f"tabsra-demo-{n}") for n in count(1))
    folder = (folder or next(name for name in names if not name.exists())).absolute()
    with showing_progress("Start Prefect", 2 * RUN_STAGES + 20), prefect_server(*RUN_MODULES):
        from tabsra.demo.story import tell

        story = tell(folder)
    numbered = enumerate(story.steps, 1)
    steps = [line for i, (text, path) in numbered for line in (f"{i}. {text}", f"   {path}")]
    result = story.first.model_dump(mode="json")
    result |= {"project": story.project_file, "steps": story.steps}
    advice = f"Start with the first card. For the UI: tabsra serve {story.project_file}"
    finish(as_json, result, *steps, advice)


def serve(
    projects: Projects,
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The port of Prefect's UI and API.")] = 4200,
    inventory_port: Annotated[int, typer.Option(help="The port of the inventory.")] = 4300,
    pool: Annotated[str | None, typer.Option(help="Leave the runs to this work pool.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run Prefect's server and UI, the projects' deployments and schedules, and the inventory."""
    spaces = [Workspace.open(project) for project in projects]
    say("Starting...", error=True)
    from tabsra.flows.serve import USER, Installation
    from tabsra.flows.serve import serve as run_installation

    def ready(found: Installation) -> None:
        password = "that in TABSRA_PASSWORD"
        if found.password_file:  # shown to a person, but kept out of a log
            shown = sys.stdout.isatty()
            password = found.password_file.read_text() if shown else f"in {found.password_file}"
        finish(
            as_json,
            asdict(found),
            f"Prefect UI: {found.ui}  (sign in with {USER}:PASSWORD)",
            f"Inventory:  {found.inventory}  (user {USER})",
            f"Password:   {password}",
            f"Serving {', '.join(found.deployments)}. Press Ctrl-C to stop.",
        )
        sys.stdout.flush()

    run_installation(spaces, host, port, inventory_port, pool, ready)


def api(
    projects: Projects,
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The port to listen on.")] = 4400,
    as_json: AsJson = False,
) -> None:
    """Answer requests for decisions over HTTP, with each project's approved version."""
    require_distinct(spaces := [Workspace.open(project) for project in projects])
    listener, url = listen(host, port)
    key, key_file = given_or_kept(API_KEY, Path(typer.get_app_dir("tabsra"), "api-key"))
    from tabsra.api.following import Follower, log
    from tabsra.api.service import Service, run

    followers = [Follower(space) for space in spaces]
    for follower in followers:
        follower.refresh()
    service, models = Service(followers, key), {f.name: f.state for f in followers}
    finish(
        as_json,
        {"url": url, "key_file": key_file, "models": models},
        *(f"POST {url}/models/{name}/decisions  {state}" for name, state in models.items()),
        f"The key is in {key_file or API_KEY}. Press Ctrl-C to stop.",
    )
    sys.stdout.flush()
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    gc.freeze()  # so that no sweep of the libraries' objects holds a request up
    with suppress(KeyboardInterrupt):
        run(service.app, listener)
