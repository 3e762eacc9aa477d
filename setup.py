from pathlib import Path

from setuptools import find_packages, setup

DATA_FILES = ("css", "html", "jpg", "js", "json", "safetensors", "txt", "yaml")

setup(
    name="hier_sgg",
    version="0.2.0",
    description="Scene graph generation with predicate hierarchies, on Detectron2",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    package_dir={"": "projects", "hier_sgg.configs": "configs"},
    packages=[*find_packages("projects"), "hier_sgg.configs"],
    package_data={"": ["py.typed", *(f"**/*.{suffix}" for suffix in DATA_FILES)]},
    # Detectron2 is not on PyPI, so it is checked for at start-up instead of being listed here.
    install_requires=[
        "av>=17",
        "filelock>=3.30",
        "gensim",
        "graphviz",
        "h5py",
        "huggingface-hub",
        "matplotlib",
        "msgspec",
        "networkx",
        "numpy",
        "onnx",
        "onnxruntime>=1.20",
        "opencv-python-headless",
        "pillow>=11.3",
        "pillow-avif-plugin",
        "pillow-heif",
        "pycocotools",
        "rich",
        "safetensors",
        "scikit-learn",
        "scipy",
        "tensorboard",
        "threadpoolctl",
        "timm>=1.0.26",  # Earlier ones unpickle a folder's weights, which can run code.
        "tokenizers",
        "torch>=2.6",
        "torchvision",
        "transformers>=5.9",
    ],
    entry_points={"console_scripts": ["hier-sgg = hier_sgg.cli:main"]},
)
