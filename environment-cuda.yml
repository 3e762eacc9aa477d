# The environment that ./run builds where there is an NVIDIA driver: environment.yml with CUDA.
name: hier_sgg
channels:
  - conda-forge
dependencies:
  - python=3.12
  - detectron2=0.6=cuda*
  - pytorch=2.10=cuda*
  - torchvision
  - timm
  - tokenizers
  - transformers>=5
  - onnx
  - onnxruntime
  - networkx
  - safetensors
  - tensorboard
  - numpy
  - scipy
  - scikit-learn
  - gensim
  - h5py
  - msgspec
  - pillow
  - av>=17
  - matplotlib-base
  - python-graphviz
  - pycocotools
  - filelock
  - threadpoolctl
  - rich
  - pip
  # Development
  - hypothesis
  - mypy
  - pytest
  - ruff
  - selenium
