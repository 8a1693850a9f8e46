"""Register projects' deployments with a work pool: `python flows/deploy.py POOL PROJECT...`.

The pool may be of any type, Kubernetes included. Its jobs need tabsra installed, and the
project's folder at the same path as here.
"""

import sys

from tabsra.flows.deployments import deploy_to_pool
from tabsra.lifecycle.workspace import Workspace

if __name__ == "__main__":
    pool, *projects = sys.argv[1:]
    for project in projects:
        print("\n".join(deploy_to_pool(Workspace.open(project), pool)))
