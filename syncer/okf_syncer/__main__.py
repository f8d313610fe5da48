from okf_syncer.cli import main

main()
