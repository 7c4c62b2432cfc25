from gsquare.cli.commands import main

main()
