"""`python -m fewlabel`."""

from fewlabel._cli.app import main

main()
