"""Register projects' deployments with a work pool: `python flows/deploy.py POOL PROJECT...`.

The pool may be of any type, Kubernetes included. Its jobs need tabsra installed, and the
project's folder at the same path as here.
"""

import sys

from tabsra.core.errors import InputError
from tabsra.flows.crashes import watch_heartbeats
from tabsra.flows.deployments import deploy_to_pool
from tabsra.flows.schedules import check_schedules
from tabsra.workflows.workspace import Workspace

if __name__ == "__main__":
    pool, *projects = sys.argv[1:]
    try:
        spaces = [Workspace.open(project) for project in projects]
        for space in spaces:
            check_schedules(space)
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    watch_heartbeats()
    for space in spaces:
        print("\n".join(deploy_to_pool(space, pool)))
