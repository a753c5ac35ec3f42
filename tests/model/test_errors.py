import pytest

import slimvec
from slimvec.errors import redact_secrets


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://u:s3cr@t@h/db",
        "host=h password='a s3cr'",
        "http://h/?api_key=s3cr&x=1",
        "x://h?password=s3cr",
    ],
)
def test_credentials_are_masked(text):
    assert "s3cr" not in redact_secrets(text) + str(slimvec.Error(text))
