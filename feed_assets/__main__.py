from feed_assets.cli import main

main()
