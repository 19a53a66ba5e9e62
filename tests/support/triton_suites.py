"""The Python that has Triton has no pytest, and borrows the system's."""

from pathlib import Path

import pytest

from tests.support.configs import suite

PACKAGES = str(Path(pytest.__file__).parents[1])
BORROWED_PYTEST = f"import sys; sys.path.append({PACKAGES!r}); import pytest; sys.exit(pytest.main())"


def triton_suite(name, variables, **keys):
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
    return suite(name, ["python3", "-c", BORROWED_PYTEST], runner="pytest", variables=variables, **keys)
