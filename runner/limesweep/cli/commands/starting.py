"""What comes before a first run: `init` writes a spec, and `compile` fills the cache of compiled code."""

import shlex
from pathlib import Path
from typing import Any

import click

from limesweep.cli import file_options, options
from limesweep.cli.endings import say
from limesweep.errors import InputError
from limesweep.folders import examples
from limesweep.writing import replacing


@click.command()
@click.argument("data", type=click.Path(path_type=Path), required=False)
@click.option("--target", metavar="COL", help="The column to predict.")
@file_options.about_file
@click.option(
    "--example",
    type=click.Choice(list(examples())),
    metavar="NAME",
    help=f"Write a spec that ships with limesweep instead: {', '.join(examples())}.",
)
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), default="sweep.toml", show_default=True
)
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
@options.db
def init(
    data: Path | None,
    target: str | None,
    example: str | None,
    output: Path,
    force: bool,
    db: str | None,
    **about_file: Any,
) -> None:
    """Write a commented spec for a data file.

    \b
      limesweep init bank.csv --target y
      limesweep init --example kernel-width -o study.toml
    """
    notes: list[str] = []
    given = file_options.given_keys(about_file)
    if example and not (data or target or given):
        text = examples()[example].read_text(encoding="utf-8")
    elif data and target is not None and not example:
        from limesweep.data.survey import survey
        from limesweep.spec.template import spec_text

        keys, notes = survey(data, target, given)
        if output.exists() and output.samefile(data):
            raise InputError(f"{output} is the data. Name another file for the spec")
        text = spec_text(keys, output)
    else:
        raise InputError("give either DATA and --target COL, or --example NAME")
    files = {output: text.encode()}
    if example:
        for module in examples()[example].parent.glob("*.py"):
            if f'"{module.stem}:' in text:  # a method that the example names
                files[output.with_name(module.name)] = module.read_bytes()
    for path, content in files.items():
        if path.exists() and not force and path.read_bytes() != content:
            raise InputError(f"{path} exists. Choose another place with -o, or replace it with --force")
    for path, content in files.items():
        with replacing(path) as draft:
            draft.write_bytes(content)
    for note in notes:
        say(note)
    written = " and ".join(map(str, files))
    say(f"Wrote {written}. Next: limesweep run {shlex.quote(str(output))}{' --db ...' if db else ''}")


@click.command("compile")
@options.jobs
def compile_ahead(jobs: int | None) -> None:
    """Compile all numeric code now, so that no later run waits for it.

    It is for building a container's image. NUMBA_CACHE_DIR names the folder that keeps the code.

    \b
      limesweep compile
      NUMBA_CACHE_DIR=/opt/numba limesweep compile
    """
    from limesweep.running.compiling_ahead import compile_all

    count, processor = compile_all(jobs)
    say(f"{count} kernels are compiled, for the processor {processor}")


COMMANDS = [init, compile_ahead]
