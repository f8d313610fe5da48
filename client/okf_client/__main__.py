from okf_client.cli import main

main()
