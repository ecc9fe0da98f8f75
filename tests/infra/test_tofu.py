"""infra/tofu, without an account."""

import os
import shutil
from pathlib import Path

import pytest
from tests.conftest import require
from tests.infra.tools import ROOT, attempt, output, slow

VARIABLES = {**os.environ, "TF_CLI_CONFIG_FILE": os.devnull}


def test_it_parses_and_is_formatted():
    require("tofu")
    assert output("tofu", "fmt", "-check", "-diff", ROOT / "infra/tofu", env=VARIABLES) == ""


@slow
def test_it_plans_with_the_provider_s_real_schema(tmp_path):
    require("tofu")
    prefix = Path(shutil.which("tofu")).parents[1]
    provider = next(prefix.glob("plugins/*/hashicorp/aws/*/*/terraform-provider-aws*"), None)
    if not provider:
        pytest.fail(f"conda-forge's terraform-provider-aws is not beside tofu, in {prefix}")
    # conda-forge files it under Terraform's registry.
    link = tmp_path.joinpath("plugins/registry.opentofu.org", *provider.parts[-5:])
    link.parent.mkdir(parents=True)
    link.symlink_to(provider)
    own_files = shutil.ignore_patterns(".terraform*", "*.tfstate*", "*.tfvars")
    folder = shutil.copytree(ROOT / "infra/tofu", tmp_path / "tofu", ignore=own_files)
    options = {"cwd": folder, "env": VARIABLES}
    output("tofu", "init", f"-plugin-dir={tmp_path / 'plugins'}", **options)
    assert "4 passed" in output("tofu", "test", "-no-color", **options)
    pool = folder / "gpu.tf"
    pool.write_text(pool.read_text().replace("NO_SCHEDULE", "NoSchedule"))
    assert "NoSchedule" in attempt("tofu", "validate", "-no-color", **options).stderr
