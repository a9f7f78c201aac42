"""`fairpipe adapt`: a model's rules, refitted to a new site."""

import shlex
from argparse import Namespace

import numpy as np

from fairpipe.cli.flags import reading_settings
from fairpipe.data.prepared import weights_of
from fairpipe.serving.adapting import adapted_card, check_target, write_copy
from fairpipe.serving.model import Model
from fairpipe.serving.site import NewSite


def adapt(arguments: Namespace) -> None:
    model, target = Model(arguments.model, arguments.plugin), arguments.output
    check_target(arguments.model, target)
    site = NewSite.read(model, arguments.input, arguments.images, reading_settings(arguments))
    site.warn()
    card = adapted_card(site)
    write_copy(arguments.model, target, card)

    if used := card.adapted:
        print(
            f"Refitted to {used.rows:,} rows, of which {used.labelled:,} have a label and "
            f"{used.with_attributes:,} an attribute."
        )
    if len(model.classes) == 2:
        subset, old = model.default()
        outputs, new = site.outputs(old, subset), card.choices[model.card.choices.index(old)]
        before, after = (
            np.average(choice.rule.decide(outputs)[1], weights=weights_of(site.rows))
            for choice in (old, new)
        )
        print(f"The default rule now flags {after:.1%} of them, where it flagged {before:.1%}.")
    print(
        "Adapting trusts the model's own probabilities at this site, and can do harm where they "
        "are wrong. Once you have other rows with labels, test it: "
        f"fairpipe check {shlex.quote(str(target))} ROWS"
    )
