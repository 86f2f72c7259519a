"""`wireproof snapshot`."""

from pathlib import Path
from typing import Annotated

import typer

from wireproof_protos.address import Address
from wireproof_protos.plumbing.out_folder import write_own

command = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)


@command.command()
def snapshot(
    address: Annotated[str, typer.Argument(metavar="ADDRESS", help="Any node of the Prophet, as HOST:PORT.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The file to write. By default, standard output.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="S", min=0.1, max=3600, help="The longest wait for each call, in seconds.")
    ] = 10.0,
) -> None:
    """Save a live Prophet's stores and shards for a scenario's `prophet.snapshot`, changing nothing."""
    from wireproof_simulator.worlds.prophet.capture import capture

    taken, notes = capture(Address.parse(address), timeout)
    text = taken.model_dump_json(by_alias=True, exclude_none=True) + "\n"
    if out is None:
        typer.echo(text, nl=False)
    else:
        write_own(out / "snapshot.json" if out.is_dir() else out, text)
    for line in (f"Read {len(taken.stores):,} stores and {len(taken.shards):,} shards.", *notes):
        typer.echo(line, err=True)
