import pytest

from hier_sgg.cli.recognition import is_exported_model


def test_an_exported_model_is_known_by_its_names(tmp_path):
    onnx = pytest.importorskip("onnx")
    path, model = tmp_path / "model.onnx", onnx.ModelProto(producer_name="pytorch")
    path.write_text("mine")
    assert not is_exported_model(path)
    onnx.save(model, path)
    assert not is_exported_model(path)
    onnx.helper.set_model_props(model, dict.fromkeys(("objects", "predicates", "parents"), "[]"))
    onnx.save(model, path)
    assert is_exported_model(path)
