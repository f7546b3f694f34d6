from aratlive.edge_client.cli import main

main()
