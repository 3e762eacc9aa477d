"""SOURCE FOLDER: copy a data set with each photo replaced by the next one's, stretched to fit.

A model that scores as well on the copy as on the original makes no use of the pixels.
"""

import sys
from dataclasses import replace
from pathlib import Path

from PIL import Image

from hier_sgg.annotations import open_dataset, read_image
from hier_sgg.structures import write_jsonl

dataset, folder, graphs = open_dataset(sys.argv[1]), Path(sys.argv[2]), []
folder.mkdir(parents=True)
for index, graph in enumerate(dataset):
    height, width = read_image(dataset.image_path(index), graph.size).shape[:2]
    other = read_image(dataset.image_path((index + 1) % len(dataset)))
    graphs.append(replace(graph, file_name=f"{index}.jpg"))
    Image.fromarray(other).resize((width, height)).save(folder / graphs[-1].file_name, quality=95)
write_jsonl(folder / "annotations.jsonl", graphs, dataset.vocabulary)
