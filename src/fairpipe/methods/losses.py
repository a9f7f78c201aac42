"""The loss terms of the SISA study, each in two forms: Algorithm 1's, and its authors' code's."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from fairpipe.fairness.outcome import Subset
from fairpipe.settings.methods import Form


def cross_entropy(logits: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
    """L_ER. A binary target has one logit."""
    if logits.shape[-1] == 1:
        return F.binary_cross_entropy_with_logits(
            logits[:, 0].float(), y.float(), reduction=reduction
        )
    return F.cross_entropy(logits.float(), y, reduction=reduction)


def distance(a: Tensor, b: Tensor, form: Form) -> Tensor:
    """Along the last axis: the L2 norm, or the mean squared error."""
    difference = a.float() - b.float()
    return difference.norm(dim=-1) if form == "algorithm" else difference.square().mean(-1)


def invariance(z: Tensor, z_translated: Tensor, form: Form) -> Tensor:
    """L_DG: how far a change of domain moves the representation."""
    return distance(z, z_translated, form).mean()


def selective_invariance(
    z: Tensor, z_translated: Tensor, agree: Tensor, epsilon: float, form: Form
) -> Tensor:
    """L_DF: pull attribute i's blocks together where c[i] = c'[i], and push them apart where not.

    The representations are masks x rows x attributes x width, and `agree` is masks x attributes.
    """
    apart = distance(z, z_translated, form)
    if form == "code":
        apart = apart.mean(1, keepdim=True)
    terms = torch.where(agree[:, None], apart, F.relu(epsilon - apart))
    return terms.sum(-1).mean()


def sampled_selective_invariance(
    z: Tensor, z_translated: Tensor, agree: Tensor, epsilon: float, form: Form
) -> Tensor:
    """L_DF when each row meets one pair of masks, so that rows take the place of masks.

    The code's hinge is on a mean. One pair's few rows would make that noisy, and so the push too
    strong, which is why the mean is over all the rows that push a block.
    """
    apart = pushed = distance(z, z_translated, form)
    if form == "code":
        pushed = (apart * ~agree).sum(0) / (~agree).sum(0).clamp(min=1)
    return torch.where(agree, apart, F.relu(epsilon - pushed)).sum(-1).mean()


def equalized_odds(
    logits: Tensor, y: Tensor, attributes: Tensor, masks: Tensor, form: Form
) -> Tensor:
    """L_EO: the gaps between the groups' mean outputs, within each mask and true label.

    `logits` is masks x rows x outputs. A row that lacks one of a mask's attributes is in no group.
    """
    score = _own_log_odds(logits.float(), y)
    counted = masks.any(1, keepdim=True) & ~(masks[:, None] & (attributes < 0)).any(-1)
    mask_index, row = counted.nonzero(as_tuple=True)
    values = (score if form == "algorithm" else F.logsigmoid(score))[mask_index, row]
    if not len(values):
        return values.sum()

    # A block is one mask and label, and a cell is one group in it.
    block = mask_index * (y.max() + 1) + y[row]
    cell = _renumbered([block, *(attributes[row] * masks[mask_index]).T])
    sizes = torch.bincount(cell)
    means = values.new_zeros(len(sizes)).index_add(0, cell, values) / sizes
    block_of_cell = torch.empty_like(sizes).scatter(0, cell, block)

    paired = (block_of_cell[:, None] == block_of_cell).triu(1)
    first, second = paired.nonzero(as_tuple=True)
    gaps = means[first] - means[second]
    if form == "code":
        return gaps.square().sum()
    _, block_of_pair, pairs = block_of_cell[first].unique(return_inverse=True, return_counts=True)
    return (gaps.abs() / pairs[block_of_pair]).sum() / max(len(pairs), 1)


def as_masks(subsets: Sequence[Subset], attributes: int, device: torch.device) -> Tensor:
    return torch.tensor([[i in s for i in range(attributes)] for s in subsets], device=device)


def _own_log_odds(logits: Tensor, y: Tensor) -> Tensor:
    """The one logit of a binary target, or else that of the true class against the rest."""
    if logits.shape[-1] == 1:
        return logits[..., 0]
    is_own = F.one_hot(y, logits.shape[-1]).bool()
    return (logits * is_own).sum(-1) - logits.masked_fill(is_own, -torch.inf).logsumexp(-1)


def _renumbered(columns: Sequence[Tensor]) -> Tensor:
    """An id from 0 for each combination of values. Renumbering as it goes avoids overflow."""
    ids = columns[0]
    for column in columns[1:]:
        ids = (ids * (column.max() + 1) + column).unique(return_inverse=True)[1]
    return ids
