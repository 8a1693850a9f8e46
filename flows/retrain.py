"""The governed run as a plain Prefect flow: `python flows/retrain.py PROJECT`."""

import sys

from tabsra.flows.run import governed_run
from tabsra.flows.server import connected
from tabsra.flows.stage import result_of

if __name__ == "__main__":
    with connected() as server:
        server.wait()
        print(result_of(governed_run, project_file=sys.argv[1]).report)
