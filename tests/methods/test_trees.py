import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingClassifier

from fairpipe.methods.base import Problem
from fairpipe.methods.trees import Trees
from fairpipe.settings.methods import TreesSettings


@pytest.mark.parametrize(
    ("classes", "seen"), [(2, [0, 1]), (3, [0, 1, 2]), (4, [0, 1, 3]), (3, [0, 2])]
)
def test_the_stored_trees_predict_as_scikit_learns_do(classes, seen):
    rng = np.random.default_rng(0)
    place = rng.integers(len(seen), size=600)
    x = (rng.normal(size=(600, 4)) + place[:, None]).round(1).astype(np.float32)
    y = np.array(seen)[place]
    torch.manual_seed(3)
    ours = Trees(TreesSettings(rounds=15), Problem((4,), classes, (2,)))
    ours.fit(x[:400], y[:400])
    theirs = HistGradientBoostingClassifier(
        max_iter=15, l2_regularization=1, early_stopping=True, random_state=3
    ).fit(x[:400], y[:400])

    logits = ours(torch.from_numpy(x[400:]), ()).logits.numpy()
    found = expit(np.hstack([-logits, logits])) if classes == 2 else softmax(logits, axis=1)
    assert found[:, seen].std(0).min() > 0.1
    np.testing.assert_allclose(found[:, seen], theirs.predict_proba(x[400:]), atol=1e-5)
