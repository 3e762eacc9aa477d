"""The files of pretrained networks, from the Hugging Face hub or from a folder."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hier_sgg.errors import InputError, did_you_mean
from hier_sgg.files import StrPath

logger = logging.getLogger(__name__)

# The commit of each network that the project names, so that no change upstream reaches a user.
REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    "timm/vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
}


def model_folder(name: StrPath, *file_names: str, optional: Sequence[str] = ()) -> Path:
    """A folder that holds these files of the model `name`, which is a folder or a name on the hub.

    Files that are in the hub's local cache are used without a network call. The others are
    downloaded, once, however many threads or processes ask. All come from one commit.

    Args:
        optional: further files, which the model may lack.
    """
    name, folder = str(name), Path(name).expanduser()
    if folder.is_dir():
        for file_name in file_names:
            if not (folder / file_name).is_file():
                raise InputError(f"the model folder {name} has no {file_name}")
        return folder
    if folder.is_absolute() or name.startswith("."):
        raise InputError(f"there is no model folder {name}")
    revision = REVISIONS.get(name)
    for file_name in file_names:
        folder = _snapshot_with(name, file_name, revision)
        revision = folder.name
    for file_name in optional:
        # The cache notes, there, which files a commit is known not to have.
        if not (folder.parents[1] / ".no_exist" / folder.name / file_name).exists():
            with suppress(InputError):
                _snapshot_with(name, file_name, revision)
    return folder


def _snapshot_with(name: str, file_name: str, revision: str | None) -> Path:
    """The cache's folder for a commit, with the file in it. No `revision` means the main branch."""
    from huggingface_hub.constants import HF_HUB_CACHE

    if revision:  # The cache's layout is documented, and the client takes 0.2 s to import.
        folder = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots", revision)
        if (folder / file_name).is_file():
            return folder

    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    try:
        path = try_to_load_from_cache(name, file_name, revision=revision)
        if not isinstance(path, str):
            if not constants.HF_HUB_OFFLINE:
                logger.info(f"Downloading {file_name} of {name}. This is needed only once.")
            path = hf_hub_download(name, file_name, revision=revision)
    except Exception as error:  # The client has no one class for its errors.
        raise InputError(_explain(error, name, file_name)) from None
    return Path(path).parents[file_name.count("/")]


def _explain(error: Exception, name: str, file_name: str) -> str:
    """Whether the name, the model's files, the network or this machine is at fault."""
    from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError

    cause = error.__cause__ or error  # The client calls any answer that it cannot use "offline".
    answer = getattr(error, "response", None) or getattr(cause, "response", None)
    status = getattr(answer, "status_code", None)
    if answer is not None and answer.headers.get("X-Error-Code") == "EntryNotFound":
        return f"{name} on the Hugging Face hub has no {file_name}"
    if isinstance(error, HFValidationError) or status in (401, 403, 404):
        hint = "" if name in REVISIONS else did_you_mean(name, REVISIONS)
        return (
            f"{name} is not a folder, and the Hugging Face hub gives no {file_name} under that "
            f"name. Check its spelling; a private or gated model needs `hf auth login`.{hint}"
        )
    reason = str(cause).strip().partition("\n")[0]
    if status is None and isinstance(error, LocalEntryNotFoundError):
        return (
            f"{name} is not a folder, and the Hugging Face hub cannot be reached for its "
            f"{file_name} ({reason}). If this machine is offline, run the command once on one "
            "that is not, and copy its ~/.cache/huggingface (or $HF_HOME) here."
        )
    return f"the download of {file_name} of {name} from the Hugging Face hub failed: {reason}"
