from stylescope.cli import main

main()
