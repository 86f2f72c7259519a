from wireproof.main import main

main()
