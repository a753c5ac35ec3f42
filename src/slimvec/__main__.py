"""`python -m slimvec`."""

from slimvec.cli import main

main()
