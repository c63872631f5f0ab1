from stethos.cli import main

main()
