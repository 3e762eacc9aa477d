import os
import subprocess

from tests.conftest import ROOT


def test_set_up_does_not_touch_a_folder_that_is_not_its_own(tmp_path):
    (tmp_path / "conda").mkdir()
    environment = {**os.environ, "HIER_SGG_ENV": str(tmp_path)}
    result = subprocess.run([ROOT / "run", "true"], env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert "holds other files" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["conda"]
