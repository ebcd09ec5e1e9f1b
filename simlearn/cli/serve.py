"""`simlearn serve`: retrieval for other programs, and a page on which an expert teaches."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simlearn.cli import options
from simlearn.cli.options import INPUT, OUTPUT
from simlearn.cli.outputs import printed_notices, tell

if TYPE_CHECKING:
    from simlearn.tables.reading import Reading


@click.command()
@click.option(
    "--store",
    type=OUTPUT,
    help="The SQLite file that keeps everything.  [default with --domain: NAME.db]",
)
@click.option("--cases", type=INPUT, help="The cases of a new store.")
@click.option("--measure", type=INPUT, help="Its first measure, classifier or regressor.")
@click.option("--queries", type=INPUT, help="Typical queries, to ask the expert about.")
@options.knowledge
@options.domain
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other needs a token.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 is any."
)
@click.option("--token", envvar="SIMLEARN_TOKEN", show_envvar=True, help="Allows everything.")
@click.option(
    "--query-token",
    envvar="SIMLEARN_QUERY_TOKEN",
    show_envvar=True,
    help="Allows only queries and feedback.",
)
@click.option(
    "--allow-host", "names", metavar="NAME", multiple=True, help="Another name of this server."
)
@click.option(
    "--export",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the store's contents to this new folder, instead of serving.",
)
@click.option(
    "--jobs",
    "-j",
    "n_jobs",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="Threads for learning.",
)
@options.feedback
@options.reading
def serve(
    store: Path | None,
    host: str,
    port: int,
    token: str | None,
    query_token: str | None,
    names: tuple[str, ...],
    folder: Path | None,
    n_jobs: int,
    reading: "Reading",
    **sources: Any,
) -> None:
    """Answer queries over HTTP, and serve a page to try, teach and review the measure.

    \b
    simlearn serve --domain pc
    simlearn serve --store shop.db --measure measure.json --cases cases.csv    # the first time
    simlearn serve --store shop.db
    """
    domain = sources["domain"]
    if domain and (sources["cases"] or sources["queries"] or sources["feedback"]):
        raise click.UsageError("--domain brings its own cases, queries and feedback")
    if store is None and domain is None:
        raise click.UsageError("give --store, or --domain")
    if not all(map(find_spec, ("fastapi", "uvicorn", "tomli_w"))):
        raise click.UsageError("this command needs an extra: pip install 'simlearn[serve]'")
    path = store or Path(f"{Path(domain).resolve().name}.db")
    if folder is not None:
        from simlearn.service.exporting import export
        from simlearn.service.store import Store

        tell(f"Wrote {len(export(Store(path), folder))} files to {folder}")
        return

    from simlearn.service import opening, server
    from simlearn.service.guard import Access

    access = Access(host, token, query_token, names)
    notices = printed_notices()
    with opening.locked(path), server.listen(host, port) as listener:
        opened = opening.open_store(path, opening.Sources(**sources), reading, notices)
        server.run(opened, listener, access, n_jobs, notices)
