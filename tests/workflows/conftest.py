import pandas as pd
import pytest

from tests.support import BATCH


@pytest.fixture
def score(space, tabsra):
    def score(name, *options, out="scores.csv"):
        status, _, errors = tabsra(
            "score",
            space.path,
            space.folder / name,
            "--out",
            space.folder / out,
            "--version",
            1,
            *options,
        )
        assert status == 0, errors
        return (pd.read_parquet if out.endswith("parquet") else pd.read_csv)(space.folder / out)

    BATCH.to_csv(space.folder / "batch.csv", index=False)
    return score
