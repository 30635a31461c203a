"""`fewlabel demo`."""

from fewlabel._cli import options, terminal


def demo(seed: options.Seed = 0, json: options.Json = False, quiet: options.Quiet = False) -> None:
    """Label 1,797 handwritten digits from 50, and check the result."""
    from fewlabel._workflows.filling.demo import fill_digits

    summary = fill_digits(seed, verbose=not quiet)
    lines = [*summary.lines(), "", "Now on your own table: fewlabel fill TABLE --target COLUMN"]
    terminal.show(summary, lines, as_json=json, quiet=quiet)
