from aratlive.cli.main import main

main()
