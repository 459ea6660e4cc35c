"""`python -m fairpipe`"""

from fairpipe.cli import main

if __name__ == "__main__":
    main()
