"""What went into a run: enough to tell whether it is new, and to repeat it."""

import os
import platform
from importlib.metadata import version
from pathlib import Path

from tabsra.config import Project
from tabsra.core.files import sha256_of
from tabsra.core.records import Record
from tabsra.data.sources import Fetched
from tabsra.data.validation import Suite

_LIBRARIES = (
    "tabsra",
    "torch",
    "numpy",
    "pandas",
    "scipy",
    "scikit-learn",
    "great-expectations",
    "evidently",
    "fairlearn",
    "prefect",
    "weasyprint",
)


class Provenance(Record):
    """The hashes of a run's inputs. Runs with the same `fingerprint` give the same version."""

    project_file: str
    data: str
    data_sha256: str
    settings_sha256: str
    policy_sha256: str
    suite_sha256: str
    seed: int
    libraries: dict[str, str]
    machine: str
    fingerprint: str

    @classmethod
    def of(
        cls, path: Path, project: Project, suite: Suite, data: Fetched, branding: str
    ) -> "Provenance":
        """Hash the inputs, the policy among them, before anything is computed from them."""
        inputs = {
            "data_sha256": data.sha256,
            "settings_sha256": sha256_of(project.modelling()),
            "policy_sha256": sha256_of(project.policy.model_dump()),
            "suite_sha256": sha256_of(suite.model_dump()),
            "libraries": {name: version(name) for name in _LIBRARIES},
        }
        return cls(
            **inputs,
            project_file=path.name,
            data=data.name,
            seed=project.model.seed,
            machine=f"Python {platform.python_version()} on {platform.system()} "
            f"{platform.machine()}, {os.cpu_count()} cores",
            fingerprint=sha256_of([inputs, branding]),
        )
