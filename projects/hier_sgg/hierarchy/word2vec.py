"""The `word2vec` method: the paper's Automatic Clustering, k-means on mean word vectors."""

import gzip
import logging
import sys
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import redirect_stdout
from io import BufferedReader
from pathlib import Path

import numpy as np

from hier_sgg.errors import InputError
from hier_sgg.files import StrPath

from .kmeans import kmeans_groups
from .lexicon import PLACES, sense_of
from .names import words_of

logger = logging.getLogger(__name__)

GOOGLE_NEWS = "word2vec-google-news-300"
_LONGEST_RECORD = 1 << 18  # bytes, for one word and its vector


def word2vec_groups(
    predicates: Sequence[str], count: int, vectors: StrPath | None, seed: int
) -> list[list[str]]:
    """At most `count` groups. A predicate with no known word joins those closest in meaning."""
    path = vectors or download_google_news()
    words = {word for name in predicates for word in words_of(name)}
    known = read_vectors(path, words)
    if not known:
        raise InputError(f"{path} has a vector for none of the predicates' words")
    logger.info("%s has vectors for %d of %d words", path, len(known), len(words))

    phrases = {name: [known[w] for w in words_of(name) if w in known] for name in predicates}
    means = {name: np.mean(rows, 0, np.float64) for name, rows in phrases.items() if rows}
    groups = kmeans_groups(list(means), np.stack(list(means.values())), count, seed)

    unknown = [name for name in predicates if name not in means]
    traits = [np.array([_traits(name) for name in group]) for group in groups]
    home = {}
    for kin in set(map(_traits, unknown)):
        shared = [(members == kin).sum(0).tolist() for members in traits]
        home[kin] = groups[shared.index(max(shared))]
    for name in unknown:
        home[_traits(name)].append(name)
    if unknown:
        logger.warning("No word with a vector, so placed by keyword: %s", ", ".join(unknown))
    return groups


def _traits(name: str) -> tuple[str, ...]:
    """What two predicates can have in common, most telling first."""
    sense = sense_of(name)
    return sense.name, sense.kind, sense.family, "place" if sense.family in PLACES else "other"


def download_google_news() -> Path:
    """The GoogleNews vectors in gensim's cache, which are downloaded (1.7 GB) on first use.

    Of several processes that ask at once, one downloads and the others wait for it.
    """
    from filelock import FileLock
    from gensim import downloader

    path = Path(downloader.BASE_DIR, GOOGLE_NEWS, f"{GOOGLE_NEWS}.gz")
    if path.is_file():
        return path
    try:
        with (
            FileLock(Path(downloader.BASE_DIR, f"{GOOGLE_NEWS}.lock")),
            redirect_stdout(sys.stderr),
        ):
            if path.is_file():
                return path
            logger.info("Downloading %s (1.7 GB) to %s", GOOGLE_NEWS, path.parent)
            return Path(downloader.load(GOOGLE_NEWS, return_path=True))
    except Exception as error:  # gensim raises a bare Exception for a wrong checksum.
        raise InputError(
            f"could not download {GOOGLE_NEWS} ({error}). Give a word2vec or GloVe file with "
            "--vectors, or use the keyword or the embedding method"
        ) from None


def read_vectors(path: StrPath, words: Collection[str]) -> dict[str, np.ndarray]:
    """The vectors of `words` in a word2vec (binary or text) or GloVe file, plain or gzipped.

    The file is streamed and nothing else is kept, where gensim's loader would hold all of it.
    Zero vectors count as missing.
    """
    missing = {word.encode(): word for word in words}
    vectors = {}
    opener = gzip.open if Path(path).suffix == ".gz" else open
    try:
        with opener(path, "rb") as file:
            for word, vector in _records(BufferedReader(file, 4 * _LONGEST_RECORD), missing):
                if not np.isfinite(vector).all():
                    raise ValueError(f"the vector of {word.decode()!r} is not finite")
                if vector.any():
                    vectors[missing.pop(word)] = vector
                if not missing:
                    break
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is not a word2vec or GloVe file: {error}") from None
    return vectors


def _records(
    file: BufferedReader, missing: Collection[bytes]
) -> Iterator[tuple[bytes, np.ndarray]]:
    first = file.readline(_LONGEST_RECORD).removeprefix(b"\xef\xbb\xbf")
    fields = first.split()
    has_header = len(fields) == 2 and all(map(bytes.isdigit, fields))
    size = int(fields[1]) if has_header else len(fields) - 1
    if not 0 < 4 * size < _LONGEST_RECORD or not (has_header or _is_text(first, size)):
        raise ValueError("line 1 is neither a header nor a word with its numbers")
    if has_header and not _is_text(file.peek().lstrip().partition(b"\n")[0], size):
        yield from _binary_records(file, missing, int(fields[0]), size)
        return
    line, number = first, 1
    while line:
        word, _, numbers = line.partition(b" ")
        if word in missing:
            if len(values := numbers.split()) < size:
                raise ValueError(f"line {number} has {len(values)} numbers, not {size}")
            if len(values) == size:  # More are the rest of a token with spaces, as GloVe has.
                yield word, np.array(values, np.float32)
        line, number = file.readline(_LONGEST_RECORD), number + 1


def _is_text(line: bytes, size: int) -> bool:
    try:
        return len([float(field) for field in line.split()[1:]]) == size
    except ValueError:
        return False


def _binary_records(
    file: BufferedReader, missing: Collection[bytes], count: int, size: int
) -> Iterator[tuple[bytes, np.ndarray]]:
    chunk, start = b"", 0
    for number in range(1, count + 1):
        if len(chunk) - start < _LONGEST_RECORD:
            chunk, start = chunk[start:] + file.read(4 * _LONGEST_RECORD), 0
        space = chunk.find(b" ", start)
        end = space + 1 + 4 * size
        if space < 0 or end > len(chunk):
            raise ValueError(f"it is cut short at word {number} of {count}")
        if (word := chunk[start:space].lstrip()) in missing:
            yield word, np.frombuffer(chunk[space + 1 : end], "<f4")
        start = end
