# The CPU environment that ./run builds. environment-cuda.yml is its twin for NVIDIA machines.
name: hier_sgg
channels:
  - conda-forge
dependencies:
  - python=3.12
  - detectron2=0.6=cpu*
  - pytorch=2.10
  - torchvision
  - timm>=1.0.26
  - tokenizers
  - transformers>=5.9
  - onnx
  - onnxruntime>=1.20
  - networkx
  - safetensors
  - tensorboard
  - numpy
  - scipy
  - scikit-learn
  - gensim
  - h5py
  - msgspec
  - pillow>=11.3
  - av>=17
  - py-opencv=*=headless*
  - matplotlib-base
  - python-graphviz
  - pycocotools
  - filelock>=3.30
  - threadpoolctl
  - rich
  - pip
  - pip: # HEIC and AVIF photos, which conda-forge's Pillow cannot read.
      - pillow-avif-plugin
      - pillow-heif<1.9 # Later ones need Pillow 13.
  # Development
  - hypothesis
  - markdown-it-py
  - mypy
  - pytest
  - pytest-xdist
  - ruff
  - selenium
  - geckodriver
