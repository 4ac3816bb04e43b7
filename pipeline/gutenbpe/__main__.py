import sys

from gutenbpe.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
