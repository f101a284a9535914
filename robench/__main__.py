from robench.cli.main import main

main()
