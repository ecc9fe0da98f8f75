import json
import logging
import os
import sys
from unittest.mock import patch

import pytest

from fmixbert.core.errors import redacted
from fmixbert.core.process import set_up_own_process
from fmixbert.settings import Settings
from fmixbert.steps.decorator import step

ADDRESS = "postgresql://me:hunter2@127.0.0.1/runs"


def test_passwords_and_signatures_are_masked():
    text = "to https://me:p@ss/w@host:5000/x?X-Amz-Signature=abc&b=1 and http://host:5000/y"
    masked = "to https://me:***@host:5000/x?X-Amz-Signature=***&b=1 and http://host:5000/y"
    assert redacted(text) == masked


def test_masked_json_stays_json():
    line = json.dumps({"line": 'at "http://host/?token=abc"', "next": "a@b"})
    assert json.loads(redacted(line)) == {"line": 'at "http://host/?token=***"', "next": "a@b"}


def test_a_login_leaves_the_tracking_address():
    with patch.dict(os.environ, MLFLOW_TRACKING_URI="https://me:p%40ss@127.0.0.1:5000/mlflow"):
        set_up_own_process()
        assert os.environ["MLFLOW_TRACKING_URI"] == "https://127.0.0.1:5000/mlflow"
        assert os.environ["MLFLOW_TRACKING_USERNAME"] == "me"
        assert os.environ["MLFLOW_TRACKING_PASSWORD"] == "p@ss"


def test_a_step_masks_what_it_prints_logs_and_raises(capsys, caplog):
    @step
    def chatty(settings):
        print("View run at", ADDRESS)
        print(ADDRESS, file=sys.stderr)
        logging.getLogger("library").warning("Retrying %s", ADDRESS)
        raise ValueError(ADDRESS)

    with pytest.raises(SystemExit):
        chatty(Settings().model_dump_json())
    for route in (*capsys.readouterr(), caplog.text):
        assert "me:***@" in route
        assert "hunter2" not in route
