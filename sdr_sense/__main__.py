from sdr_sense.cli import main

main()
