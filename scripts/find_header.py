"""Print the generated header's path, given `cargo build --message-format=json` on stdin."""

import json
import sys
from pathlib import Path


def main() -> None:
    messages = [json.loads(line) for line in sys.stdin]
    for folder in (message["out_dir"] for message in messages if "out_dir" in message):
        header = Path(folder, "bufferkdtree.h")
        if header.exists():
            print(header)
            return
    sys.exit("the build generated no bufferkdtree.h")


if __name__ == "__main__":
    main()
