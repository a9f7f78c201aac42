from pathlib import Path

import pytest
import yaml

from fairpipe.errors import FairpipeError
from fairpipe.project import PROJECT
from fairpipe.settings.config import load_config

BUILT_IN = """
census:
  title: Census
  dataset: adult
  target: {column: income, positive: [high]}
  sensitive: [sex, race]
  methods: {erm: {}, fatdm: {}, sisa: {omega: 2, alpha: 3, epochs: 4}}
  demo: {training: {width: 16}}
  paper: {training: {width: 256}, seeds: [0, 1, 2]}
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "experiments").mkdir()
    (tmp_path / "experiments/census.yaml").write_text(BUILT_IN)
    (tmp_path / "defaults.yaml").write_text("{cpu: {}, gpu: {}}")

    def load(changes="", general="", name="census"):
        values = yaml.safe_load(f"{general}\nexperiments: {{{name}: {{{changes}}}}}")
        return load_config(values, tmp_path).experiments[name]

    return load


def default(experiment, method):
    return experiment.variants()[method].settings["default"]


@pytest.mark.parametrize("scale", ["demo", "paper"])
def test_the_shipped_experiments_are_valid(scale):
    config = load_config({"scale": scale}, Path(__file__).parents[2] / "config")
    assert config.experiments["edema"].attribute_names == ["gender", "race", "age"]


def test_changing_one_setting_keeps_the_others(load):
    sisa = default(load("methods: {sisa: {omega: 5}}"), "sisa")
    assert (sisa.omega, sisa.alpha, sisa.width) == (5, 3, 16)


def test_the_scale_sets_sizes_and_seeds_and_the_users_seeds_win(load):
    paper = load(general="scale: paper")
    assert (default(paper, "erm").width, paper.seeds) == (256, (0, 1, 2))
    assert load(general="scale: paper\nseeds: [7]").seeds == (7,)
    assert load("seeds: [8]", general="seeds: [7]").seeds == (8,)


def test_a_shared_training_setting_beats_a_built_in_methods_but_not_the_users(load):
    assert default(load(), "sisa").epochs == 4
    changed = load("training: {epochs: 1}, methods: {erm: {epochs: 2}}")
    assert [default(changed, method).epochs for method in ("erm", "sisa")] == [2, 1]


def test_a_variable_is_replaced_whole(load):
    assert load("target: {column: hours, bins: [40]}").target.positive is None


def test_null_drops_a_method(load):
    assert list(load("methods: {fatdm: null}").methods) == ["erm", "sisa"]


def test_an_exponent_that_yaml_takes_for_text_is_a_number(load):
    assert yaml.safe_load("1e-4") == "1e-4"
    assert default(load("training: {learning_rate: 1e-4}"), "erm").learning_rate == 0.0001


def test_lists_sweep_every_combination(load):
    sweep = load("methods: {sisa: {omega: [1, 1e-4], gamma: [0, 2.5], select: smallest_gap}}")
    variants = sweep.variants()["sisa"]
    assert {name: (point.omega, point.gamma) for name, point in variants.settings.items()} == {
        "omega=1,gamma=0": (1, 0),
        "omega=1,gamma=2.5": (1, 2.5),
        "omega=0.0001,gamma=0": (1e-4, 0),
        "omega=0.0001,gamma=2.5": (1e-4, 2.5),
    }
    assert variants.selection.rule == "smallest_gap"


def test_a_list_of_widths_is_one_setting_and_a_list_of_lists_is_a_sweep(load):
    assert default(load("training: {hidden: [8, 4]}"), "erm").hidden == (8, 4)
    swept = load("training: {hidden: [[8, 4], [2]]}").variants()["erm"]
    assert swept.candidates == ["hidden=8-4", "hidden=2"]


def test_an_ablation_is_trained_but_never_selected(load):
    variants = load("methods: {sisa: {variants: {plain: {omega: 0}}}}").variants()["sisa"]
    assert (variants.settings["plain"].omega, variants.settings["plain"].alpha) == (0, 3)
    assert variants.candidates == ["default"]


def test_a_users_experiment_needs_only_a_table_a_target_and_attributes(load):
    own = "table: t.csv, target: y, sensitive: [sex]"
    assert load(own, name="mine") == load(own, general="scale: paper", name="mine")


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"general": "scael: demo"}, "unknown key 'scael'. Did you mean 'scale'"),
        ({"general": "data: {adlt: {}}"}, "data: unknown dataset 'adlt'. Did you mean 'adult'"),
        ({"name": "censsu"}, "experiments.censsu .* Did you mean 'census'"),
        ({"changes": "heldout: [a]"}, "census: unknown key 'heldout'. Did you mean 'held_out'"),
        ({"changes": "methods: {sisa: {omgea: 1}}"}, "sisa: unknown key 'omgea'.*mean 'omega'"),
        ({"changes": "methods: {ssia: {}}"}, "methods: unknown method 'ssia'. Did you mean 'sisa'"),
        ({"changes": "training: {epoch: 1}"}, "training: unknown key 'epoch'.*mean 'epochs'"),
        ({"changes": "sensitive: [{column: a, bin: [1]}]"}, "sensitive.0: .*'bin'.*mean 'bins'"),
        ({"changes": "domain: {rotation: [0]}"}, "domain: .*'rotation'.*mean 'rotations'"),
        ({"changes": "methods: {sisa: {omega: [1, -1]}}"}, "sisa.omega: .* not -1"),
        ({"changes": "methods: {sisa: {omega: .nan}}"}, "sisa.omega: .*finite"),
        ({"changes": "methods: {sisa: {omega: yes}}"}, "omega must be a number"),
        ({"changes": "methods: {sisa: {attribute_width: 8}}"}, "sisa: .*Raise width"),
        ({"changes": "sensitive: sex"}, r"sensitive: expected a list, such as \[sex\]"),
        ({"changes": "sensitive: [label]"}, "'label' cannot name a sensitive attribute"),
        ({"changes": "features: [income]"}, "target 'income' cannot be a feature"),
        ({"changes": "splits: {validation: 0}"}, "keep: last"),
        ({"changes": "table: t.csv, sensitive: [a]", "name": "x"}, "x.target: .* is required"),
    ],
)
def test_a_mistake_is_one_line_that_names_the_key_and_the_remedy(load, written, message):
    with pytest.raises(FairpipeError, match=message) as caught:
        load(**written)
    assert "\n" not in str(caught.value)


def resolved(experiments, scale="demo"):
    return load_config({"scale": scale, "experiments": experiments}, PROJECT / "config").experiments


def test_the_one_encoder_ablation_follows_changes_to_sisa():
    changes = {"training": {"epochs": 2}, "methods": {"sisa": {"omega": 5}}}
    variants = resolved({"celeba": changes}, "paper")["celeba_encoders"].variants()
    one, two = (variants[name].settings["default"] for name in ("sisa_one_encoder", "sisa"))
    assert (one.epochs, one.omega, one.batch_size) == (2, 5, 32)
    assert one.model_dump() == two.model_dump(exclude={"attribute_width", "pairs"})


def test_a_users_table_takes_over_a_built_in_name_and_can_be_extended():
    own = {"table": "t.csv", "target": "y", "sensitive": ["s"]}
    experiments = resolved({"adult": own, "wider": {"extends": "adult", "training": {"width": 9}}})
    assert experiments["adult"].dataset is None
    assert experiments["adult_lambdas"].dataset == "adult"
    assert experiments["wider"].cohort == experiments["adult"].cohort
    assert experiments["wider"].variants()["erm"].settings["default"].width == 9


@pytest.mark.parametrize(
    ("experiments", "message"),
    [
        ({"edema": {"methods": {"drit": None}}}, "Did you mean 'dirt'"),
        ({"edema": {"images": {"size": 50}}}, "multiple of 4"),
        ({"edema": {"probes": {"embeddings": ["mu"]}}}, "none of erm's"),
        ({"adult_lambdas": {"methods": {"odfr": {"select": "smallest_gap"}}}}, "validation rows"),
        ({"a": {"extends": "b"}, "b": {"extends": "a"}}, "extends itself"),
    ],
)
def test_settings_that_would_fail_late_or_silently_are_refused(experiments, message):
    with pytest.raises(FairpipeError, match=message):
        resolved(experiments)
