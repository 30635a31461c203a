"""`fewlabel demo`."""

from fewlabel._cli import options, terminal


def demo(seed: options.Seed = 0, json: options.Json = False, quiet: options.Quiet = False) -> None:
    """Label 1,797 handwritten digits from 50, and check the result."""
    from fewlabel._cli.digits import fill_digits

    terminal.show(fill_digits(seed, verbose=not quiet), as_json=json, quiet=quiet)
