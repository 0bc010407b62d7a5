import sys

from outfold.cli import main

sys.exit(main())
