"""Training on labels alone: every baseline of both papers, and F_MixBERT's teacher."""

from torch import Tensor
from torch.nn import functional

from fmixbert.model.classifier import Classifier
from fmixbert.model.packing import pack
from fmixbert.training.batches import Labelled, Sampler
from fmixbert.training.losses import Loss, cross_entropy
from fmixbert.training.parallel import shared_pass


class Supervised:
    def __init__(
        self,
        classifier: Classifier,
        labelled: Labelled,
        sampler: Sampler,
        row_loss: Loss = cross_entropy,
    ) -> None:
        self.classifier, self.labelled, self.row_loss = classifier, labelled, row_loss
        self.sampler, self.batches = sampler, sampler.parts

    def loss(self, progress: float) -> tuple[Tensor, dict[str, float]]:
        rows = sorted(next(self.sampler), key=lambda row: len(self.labelled.sequences[row]))
        batch = self.labelled.take(rows)
        logits = shared_pass(self.classifier, *pack(batch.sequences)).cpu()
        targets = functional.one_hot(batch.labels, logits.shape[1]).float()
        return self.row_loss(logits, targets).mean(), {}
