#!/usr/bin/env python
from calibrate.cli import main

if __name__ == "__main__":
    main()
