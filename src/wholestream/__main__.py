import sys

from wholestream._cli import main

sys.exit(main())
