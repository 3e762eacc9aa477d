import pytest
from PIL import Image

from hier_sgg.annotations import open_dataset
from hier_sgg.errors import InputError

TABLE = (
    "ImageID,LabelName1,LabelName2,XMin1,XMax1,YMin1,YMax1,XMin2,XMax2,YMin2,YMax2,RelationLabel\n"
    "0a,/m/1,/m/2,0.1,0.3,0.1,0.5,0.05,0.95,0.5,0.9,inside_of\n"
    "0b,/m/1,/m/9,0.1,0.3,0.1,0.5,0.1,0.3,0.1,0.5,is\n"
    "0a,/m/2,/m/1,0.05,0.95,0.5,0.9,0.1,0.3,0.1,0.5,holds\n"
)
SAVED_AGAIN = "\ufeffMy copy;;\r\n;;\r\n" + TABLE.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize("text", [TABLE, SAVED_AGAIN, TABLE.replace(",", "\t")], ids=range(3))
def test_rows_become_graphs_in_their_photos_pixels(tmp_path, text):
    (path := tmp_path / "vrd.csv").write_bytes(text.encode())
    with pytest.raises(InputError, match="/m/1 has no name"):
        open_dataset(path)
    (tmp_path / "class-descriptions.csv").write_text('/m/1,"Cup, small"\n/m/2,Box\n')
    Image.new("RGB", (200, 100)).save(tmp_path / "0a.jpg")
    dataset = open_dataset(tmp_path)
    first, second = dataset
    assert first.boxes.tolist() == [[20, 10, 60, 50], [10, 50, 190, 90]]
    assert first.to_sentences() == ["Cup, small inside of Box", "Box holds Cup, small"]
    assert (second.label_names, second.to_sentences()) == (["Cup, small"], [])
    assert [problem.file_name for problem in dataset.store.problems()] == ["0b.jpg"]


def test_the_real_validation_file(real_data):
    folder = real_data / "samples/open_images"
    rows = (folder / "challenge-2019-validation-vrd.csv").read_text().splitlines()[1:]
    dataset = open_dataset(folder)
    assert len(dataset) == len({row.split(",")[0] for row in rows})
    assert len(dataset.relations()) == sum(not row.endswith(",is") for row in rows)
    assert dataset[0].to_sentences()[0] == "Girl holds Microphone"
