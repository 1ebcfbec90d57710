"""`python -m bufferkdtree` is the `bufferkdtree` command."""

from .cli.main import run

if __name__ == "__main__":
    run()
