"""The governed run as a plain Prefect flow: `python flows/retrain.py PROJECT [NAME]`."""

import sys

from tabsra.flows.governed import result_of
from tabsra.flows.run import governed_run
from tabsra.flows.server import connected
from tabsra.registry.access import system_account

if __name__ == "__main__":
    with connected() as server:
        server.wait()
        by = " ".join(sys.argv[2:]) or system_account()
        print(result_of(governed_run, project_file=sys.argv[1], by=by).report)
