from dnn_client.cli.main import main

main()
