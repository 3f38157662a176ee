from sayso.entry import main

main()
