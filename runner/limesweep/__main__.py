from limesweep.cli import main

main()
