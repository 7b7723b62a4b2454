from fitindex.cli.main import main

main()
