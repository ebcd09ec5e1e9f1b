"""`simlearn complete`: the missing facts of a knowledge base."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simlearn.cli.options import (
    INPUT,
    OUTPUT,
    encoding_option,
    quotes_option,
    separator_option,
    sheet_option,
    table_output_option,
)
from simlearn.cli.outputs import check_table_output, print_table, tell
from simlearn.workflows.destinations import check_output

if TYPE_CHECKING:
    import pandas as pd

    from simlearn.graphs import PathReasoner


@click.command()
@click.argument("facts", type=INPUT)
@click.option("--head", metavar="ENTITY", multiple=True, help="Ask (ENTITY, relation, ?).")
@click.option("--tail", metavar="ENTITY", multiple=True, help="Ask (?, relation, ENTITY).")
@click.option("--relation", metavar="NAME", help="The relation to complete.")
@click.option("-k", type=click.IntRange(1), default=10, show_default=True, help="Answers or rules.")
@click.option("--rules", metavar="RELATION", help="List a relation's best rules.")
@click.option("--test", type=INPUT, help="Report filtered MRR and hits on these held-out facts.")
@click.option("--known", type=INPUT, multiple=True, help="True facts to filter out of the test.")
@click.option(
    "--direction",
    type=click.Choice(["both", "tails", "heads"]),
    default="both",
    show_default=True,
    help="What the test asks for.",
)
@click.option("--add", type=INPUT, multiple=True, help="Facts to add without retraining.")
@click.option("--save", type=OUTPUT, help="Save the reasoner, to give as FACTS next time.")
@table_output_option
@click.option(
    "--scoring",
    type=click.Choice(["learned", "precision", "paper"]),
    help="How to rank; the last two need no training.  [default: learned]",
)
@click.option(
    "--similarity",
    type=click.Choice(["cosine", "learned", "random"]),
    help="How to retrieve cases.  [default: cosine]",
)
@click.option("--max-steps", type=click.IntRange(1, 8), help="The longest path.  [default: 5]")
@click.option("--random-state", type=click.IntRange(0), metavar="N", help="[default: 0]")
@click.option(
    "--columns", nargs=3, metavar="HEAD RELATION TAIL", help="The names in the files' headers."
)
@click.option("--header/--no-header", default=None, help="Whether the first row holds names.")
@separator_option
@quotes_option
@encoding_option
@sheet_option
def complete(
    facts: Path,
    head: tuple[str, ...],
    tail: tuple[str, ...],
    relation: str | None,
    k: int,
    rules: str | None,
    test: Path | None,
    known: tuple[Path, ...],
    direction: str,
    add: tuple[Path, ...],
    save: Path | None,
    out: Path | None,
    columns: tuple[str, str, str] | None,
    header: bool | None,
    separator: str | None,
    quotes: bool | None,
    encoding: str | None,
    sheet: str | None,
    **method: Any,
) -> None:
    """Complete a knowledge base, by the paths that worked for similar entities.

    FACTS is a file of triples (head, relation, tail), or a reasoner saved with --save.

    \b
      simlearn complete facts.tsv --head raj --relation needs_visa_for
      simlearn complete train.tsv --test test.tsv --known valid.tsv --save reasoner.npz
      simlearn complete reasoner.npz --rules needs_visa_for
    """
    if bool(head or tail) != bool(relation):
        raise click.UsageError("a question needs --relation, and --head or --tail")
    if (tasks := sum(map(bool, (relation, rules, test)))) > 1 or not (tasks or (save and not out)):
        raise click.UsageError(
            "ask one thing: --relation with --head or --tail, --rules or --test; or only --save"
        )
    if known and not test:
        raise click.UsageError("--known belongs with --test")

    import pandas as pd

    from simlearn.graphs import PathReasoner, read_triples
    from simlearn.graphs.archive import is_archive
    from simlearn.graphs.graph import Graph, look_up

    def read(path: Path) -> pd.DataFrame:
        triples = read_triples(
            path,
            separator=separator,
            encoding=encoding,
            sheet=sheet,
            quotes=quotes,
            columns=columns,
            header=header,
        )
        tell(f"{path}: {len(triples):,} facts, the first being {tuple(triples.iloc[0])}")
        return triples

    # Everything that can be refused is refused before the training.
    saved = is_archive(facts)
    method = {name: value for name, value in method.items() if value is not None}
    if saved and method:
        option = next(iter(method)).replace("_", "-")
        raise click.UsageError(f"{facts} is trained already, so --{option} cannot change it")
    check_table_output(out, facts, test, save, *known, *add)
    check_output(save, None if saved else facts, test, *known, *add)
    reasoner = PathReasoner.load(facts) if saved else _untrained(**method)
    triples = reasoner.triples_ if saved else read(facts)
    added, true = [read(path) for path in add], [read(path) for path in known]
    held_out = read(test) if test else None
    names = Graph.empty().extended(pd.concat([triples, *added]))
    look_up(names.entities, [*head, *tail], "entity")
    look_up(names.relations, filter(None, [relation, rules]), "relation")

    if not saved:
        reasoner.fit(triples)
    if added:
        reasoner.add(pd.concat(added))
    if save:
        reasoner.save(save)
        tell(f"Saved the reasoner to {save}")
    if held_out is not None:
        figures = reasoner.evaluate(held_out, pd.concat(true) if true else (), direction)
        print_table(figures.to_frame().T.astype({"queries": int, "unseen": int}).round(4), out)
    elif rules:
        print_table(reasoner.rules(rules).head(k).round(4), out)
    elif relation:
        questions = [(entity, False) for entity in head] + [(entity, True) for entity in tail]
        tables = [_answers(reasoner, *question, relation, k) for question in questions]
        print_table(pd.concat(tables, ignore_index=True), out)


def _untrained(scoring: str = "learned", random_state: int = 0, **others: Any) -> "PathReasoner":
    from simlearn.graphs import PathReasoner

    others |= {"random_state": random_state, "verbose": sys.stderr.isatty()}
    return PathReasoner.paper(**others) if scoring == "paper" else PathReasoner(scoring, **others)


def _answers(
    reasoner: "PathReasoner", entity: str, inverse: bool, relation: str, k: int
) -> "pd.DataFrame":
    found = reasoner.complete(entity, relation, k, inverse=inverse)
    if found.empty:
        tell(f"No case's path leads from {entity!r} to a new answer.")
    head, tail = (found["answer"], entity) if inverse else (entity, found["answer"])
    return found.assign(
        head=head,
        relation=relation,
        tail=tail,
        score=[float(f"{score:.4g}") for score in found["score"]],
        cases=["; ".join(cases) for cases in found["cases"]],
        paths=["; ".join(map(str, paths)) for paths in found["paths"]],
    )[["rank", "head", "relation", "tail", "score", "cases", "paths"]]
