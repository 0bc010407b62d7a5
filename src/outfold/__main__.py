import sys

from outfold.app.cli import main

sys.exit(main())
