"""Networks that answer questions on a table. They differ in what their Relation Network reads."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hier_sgg.errors import InputError
from hier_sgg.reasoning.adam import Adam
from hier_sgg.reasoning.categorizers import GivenCategorizer, KMeansCategorizer, SoftCategorizer
from hier_sgg.reasoning.conceptualizers import Conceptualizer, EmbeddingConceptualizer
from hier_sgg.reasoning.questions import ANSWERS, Questions
from hier_sgg.reasoning.recipe import MAX_ELEMENTS
from hier_sgg.reasoning.relation_network import RelationNetwork
from hier_sgg.reasoning.table import Table

WIDTH = 64


class Reasoner(nn.Module):
    """The plain RN, and the base of the others.

    The question comes as three one-hots. With `focus` it is put another way: each row shows only
    the three attributes asked about, in the order asked, and a 1 that sums to a category's size.
    """

    labels: tuple[str, ...] = ()
    """The categories' names, if they have any."""

    def __init__(self, table: Table, categories: int, focus: bool) -> None:
        super().__init__()
        self.table, self.categories, self.focus = table, categories, focus
        self.features = 4 if focus else len(table.attributes)
        self.g = RelationNetwork(self.features, WIDTH, 2, 0 if focus else 3 * self.features)
        self.f = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, len(ANSWERS)))

    def fit_categorizer(self) -> None:
        """Learn whatever does not depend on the questions."""

    def categorize(self, questions: Questions) -> Tensor | None:
        """The (Q, n, m) assignment, in a model that has categories."""
        return None

    def prepare(self, questions: Questions) -> list[Tensor]:
        """The arguments of `forward`: all the work that need not be done again in each epoch."""
        elements = torch.cat([self._elements(part) for part in questions.batches(256)])
        if self.focus:
            return [elements]
        return [
            elements,
            F.one_hot(torch.tensor(questions.asked), self.features).flatten(1).float(),
        ]

    def forward(self, elements: Tensor, question: Tensor | None = None) -> Tensor:
        """(Q, 3) logits of ANSWERS."""
        return self.f(self.g(elements.float(), None, question).total / elements.shape[1])

    def _elements(self, questions: Questions) -> Tensor:
        return self._objects(questions, self.focus)

    def _objects(self, questions: Questions, focus: bool) -> Tensor:
        """(Q, n, features) bool."""
        if not focus:
            return torch.from_numpy(self.table.values[questions.members])
        asked = self.table.values[questions.members[:, :, None], questions.asked[:, None]]
        return F.pad(torch.from_numpy(asked), (0, 1), value=True)


class QuestionOnly(Reasoner):
    """The floor: it sees none of the rows, so on balanced questions it is at chance."""

    def _elements(self, questions: Questions) -> Tensor:
        return torch.zeros(len(questions), 1, self.features)


class _HardCategories(Reasoner):
    """Concepts are sums over fixed categories, so each question's are computed once."""

    def _elements(self, questions: Questions) -> Tensor:
        objects = self._objects(questions, self.focus).float()
        concepts = Conceptualizer()(objects, self.categorize(questions))
        # In units of the average category's size, or the sums drown the question's one-hots.
        return concepts * (concepts.shape[1] / objects.shape[1])


class SCHRN(_HardCategories):
    """A classifier learns the table's classes, and its predictions are the categories."""

    def __init__(self, table: Table, categories: int, focus: bool) -> None:
        if not 1 <= len(table.class_names) <= MAX_ELEMENTS:
            raise InputError(
                f"schrn needs a class column with at most {MAX_ELEMENTS} classes, and found "
                f"{len(table.class_names) or 'none'}: name it with --class-column"
            )
        super().__init__(table, len(table.class_names), focus)
        self.labels = table.class_names
        self.classifier = SoftCategorizer(len(table.attributes), self.categories, WIDTH).logits

    def fit_categorizer(self) -> None:
        rows, classes = torch.tensor(self.table.values), torch.tensor(self.table.classes)
        labelled = (classes >= 0).nonzero()[:, 0]
        adam = Adam(self.classifier.parameters())
        for some in labelled[torch.randint(len(labelled), (300, 128))]:
            adam.step(F.cross_entropy(self.classifier(rows[some].float()), classes[some]), 0.01)
        self.classifier.requires_grad_(False)

    def categorize(self, questions: Questions) -> Tensor:
        rows, where = np.unique(questions.members, return_inverse=True)
        classes = self.classifier(torch.tensor(self.table.values[rows]).float()).argmax(1)
        return GivenCategorizer(self.categories)(classes[where.reshape(questions.members.shape)])


class UCHRN(_HardCategories):
    """k-means on all the attributes of each question's rows."""

    def categorize(self, questions: Questions) -> Tensor:
        return KMeansCategorizer(self.categories)(self._objects(questions, focus=False))


class TaskHRN(_HardCategories):
    """k-means on the three attributes asked about, so each question has its own categories."""

    def __init__(self, table: Table, categories: int, focus: bool) -> None:
        super().__init__(table, categories, focus=True)

    def categorize(self, questions: Questions) -> Tensor:
        return KMeansCategorizer(self.categories)(self._objects(questions, focus=True))


class FDHRN(Reasoner):
    """Soft categories and their embeddings, learned together with the answers."""

    def __init__(self, table: Table, categories: int, focus: bool) -> None:
        super().__init__(table, categories, focus)
        self.categorizer = SoftCategorizer(self.features, categories, WIDTH)
        self.conceptualizer = EmbeddingConceptualizer(self.features, categories)

    def categorize(self, questions: Questions) -> Tensor:
        return self.categorizer(self._objects(questions, self.focus).float())

    def forward(self, elements: Tensor, question: Tensor | None = None) -> Tensor:
        objects = elements.float()
        concepts = self.conceptualizer(objects, self.categorizer(objects))
        return super().forward(concepts * (self.categories / objects.shape[1]), question)


MODELS: dict[str, type[Reasoner]] = {
    "rn": Reasoner,
    "schrn": SCHRN,
    "uchrn": UCHRN,
    "fdhrn": FDHRN,
    "task": TaskHRN,
    "question": QuestionOnly,
}
