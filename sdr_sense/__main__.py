"""The `sdr-sense` command, and `python -m sdr_sense`."""

import sys


def main() -> None:
    try:
        from sdr_sense import cli  # slow enough on a Raspberry Pi for Ctrl-C to land here

        cli.main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
