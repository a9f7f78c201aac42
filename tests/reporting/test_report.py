import json
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from reporting.pages import TREES, build, text_of
from selenium import webdriver
from selenium.webdriver.common.by import By
from sklearn.metrics import balanced_accuracy_score
from tiny import planted_table, unfair_table

AWKWARD = ["<script>alert(1)</script>", "a|b", "50%_x", "../x", "=1+1", "$x$ {{ 7 }}"]
METHODS = dict.fromkeys(["erm", "dial", "threshold_optimizer"], TREES)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    table = unfair_table(9000)
    table["kind"] = np.resize(AWKWARD, len(table))
    table["site"] = table["site"].replace({"west": AWKWARD[0], "south": AWKWARD[3]})
    sites = {"held_out": [AWKWARD[0], AWKWARD[3]], "title": AWKWARD[0], "methods": METHODS}
    return build(tmp_path_factory.mktemp("report"), table, sensitive=["sex", "kind"], **sites)


@pytest.fixture(scope="module")
def browser():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs the packages chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.add_argument("--headless")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root otherwise
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def visit(browser, file):
    """The console's messages, and the addresses that the page asked for."""
    browser.get_log("performance")
    browser.get(file.as_uri())
    events = " ".join(event["message"] for event in browser.get_log("performance"))
    return browser.get_log("browser"), set(re.findall(r'"url":"((?!data:)[^"]+)"', events))


def test_the_browser_would_notice_an_error_and_a_request(browser, tmp_path):
    (tmp_path / "bad.html").write_text('<img src="other.png"><script>oops()</script>')
    messages, requests = visit(browser, tmp_path / "bad.html")
    assert any("oops" in entry["message"] for entry in messages)
    assert (tmp_path / "other.png").as_uri() in requests


@pytest.mark.parametrize("width", [1200, 360])
def test_it_draws_its_figures_with_no_error_and_no_request(browser, report, width):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    assert visit(browser, report) == ([], {report.as_uri()})
    figures = browser.find_elements(By.CSS_SELECTOR, "figure svg")
    assert len(figures) == 1 + 3 + 2  # the whole, each subset, and the groups' two rates
    for figure in figures:
        assert 250 < figure.size["width"] <= width
        assert len(figure.find_elements(By.CSS_SELECTOR, "use")) > 10
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width


def test_users_text_stays_text(browser, report):
    visit(browser, report)
    assert browser.title == AWKWARD[0]
    assert not browser.find_elements(By.TAG_NAME, "script")
    for place in ("table", "svg"):
        elements = browser.find_elements(By.TAG_NAME, place)
        shown = " ".join(element.get_attribute("textContent") for element in elements)
        assert all(f"kind: {name}" in shown for name in AWKWARD)
    assert not [path for path in report.parents[2].rglob("*") if path.name == "x"]


def test_it_opens_with_the_verdict_on_the_rule_that_validation_chose(report):
    page, verdict = text_of(report), json.loads(report.with_name("verdict.json").read_text())
    assert verdict["model"]["method"] == "dial"
    rows = pd.read_parquet(report.with_name("predictions.parquet")).query("subset == 'sex+kind'")
    rows = rows[(rows["method"] == "dial") & (rows["strength"] == verdict["model"]["strength"])]
    accuracy = 100 * balanced_accuracy_score(rows["label"], rows["decision"])
    assert verdict["summary"][0] in page
    assert f"Its balanced accuracy is {accuracy:.1f}%" in page
    assert ("Use Dial" in page) == (verdict["verdict"] == "pass")
    assert "it is fairer than ERM" in page
    assert "only trained on, and not tested: 'north'" in page
    assert "ThresholdOptimizer (needs the attributes)" in page
    assert "NEW_ROWS -o" in page
    assert "Nothing helped" not in page
    assert "is fair to" not in page
    assert "source figures of all folds together" in page
    assert "better than guessing" not in page
    assert "collapsed" not in page


def test_it_gives_what_adapting_did_at_the_held_out_sites(report):
    strength = json.loads(report.with_name("verdict.json").read_text())["model"]["strength"]
    rule = f"method == 'dial' and subset == 'sex+kind' and strength == {strength}"
    plain, adapted = (
        pd.read_csv(report.with_name(name)).query(rule).set_index("held_out")["eo_gap"]
        for name in ("metrics.csv", "adaptation.csv")
    )
    rows = pd.read_parquet(report.with_name("splits.parquet"))["domain"].value_counts()
    before, after = (100 * np.average(gaps, weights=rows[gaps.index]) for gaps in (plain, adapted))
    assert f"mean gap from {before:.1f} to {after:.1f}" in text_of(report)
    assert "Too few sites were measured to tell whether adapting helps" in text_of(report)


def test_a_user_s_own_score_is_the_baseline(tmp_path):
    table = unfair_table(5000).eval("risk = signal_1 + 0.6 * proxy")
    page = text_of(
        build(tmp_path, table, score="risk", methods={"dial": TREES | {"base": "score"}})
    )
    assert "it is fairer than your model" in page
    assert "ERM" not in page


def test_it_says_when_nothing_helped_and_why(tmp_path):
    # Women's labels are noisy, and no input tells who is a woman.
    table = planted_table(4000).assign(proxy=0.0)
    table["outcome"] ^= (table["sex"] == "F") & (table["age"] % 3 == 0)
    page = text_of(build(tmp_path, table))
    assert "Nothing helped" in page
    assert "Use " not in page
    assert "Fail: " in page
    assert "The inputs say little about 'sex'" in page


def test_it_does_not_blame_the_inputs_when_one_of_them_is_the_attribute(tmp_path):
    table = planted_table(4000).assign(proxy=lambda t: 1.0 * (t["sex"] == "F"))
    table["outcome"] ^= (table["sex"] == "F") & (table["age"] % 3 == 0)
    page = text_of(
        build(tmp_path, table, methods={"trees": {"rounds": 1, "leaves": 2}}, store_embeddings=True)
    )
    assert (
        pd.read_csv(tmp_path / "experiments/own/probes.csv")
        .query("predicts == 'sex'")["auroc"]
        .max()
        < 0.6
    )
    assert "Fail: " in page
    assert "say little" not in page


def test_a_dial_s_own_criterion_is_the_one_that_it_is_judged_by(tmp_path):
    methods = {"erm": TREES, "dial": TREES | {"criterion": "demographic_parity"}}
    page = text_of(build(tmp_path, unfair_table(4000), methods=methods))
    assert "The policy is demographic parity" in page
    assert "in the flag rate" in page


def test_a_model_that_guesses_is_never_one_to_use(tmp_path):
    table = planted_table(6000, signal=0)
    page = text_of(build(tmp_path, table, methods={"erm": {}}, policy={"tolerance": 0.9}))
    assert "Cannot tell: the model is not shown to be better than guessing" in page
    assert "Use " not in page


def test_it_names_a_site_where_the_model_only_guesses(tmp_path):
    table = planted_table(1500)
    table.loc[table["site"] == "west", ["signal_0", "signal_1"]] = 0.0
    page = text_of(build(tmp_path, table, methods={"erm": {}}, held_out=["north", "west"]))
    assert "At 'west', the model may be hardly better than guessing" in page


def test_it_says_when_scores_have_collapsed(tmp_path):
    methods = {"erm": {}, "erm_f": {"omega": 1e4}}
    assert "Scores have collapsed for ERM-F" in text_of(
        build(tmp_path, unfair_table(1500), methods=methods)
    )


def test_restricted_data_leaves_no_image_in_it(tmp_path):
    settings = {"images": True, "methods": {"erm": {}, "dirt": {}}}
    assert "data:image/png" in build(tmp_path, planted_table(300), **settings).read_text()
    page = build(tmp_path, planted_table(300), **settings, restricted=True).read_text()
    assert "data:image" not in page
    assert "Samples are withheld" in page


def test_35_classes_with_no_domain_reach_a_report(tmp_path):
    table = planted_table(2500, classes=35, signal=5)
    settings = {"methods": {"erm": {}, "dial": {}}, "training": {"learning_rate": 0.01}}
    report = build(tmp_path, table, **settings, domain=None, held_out=None)
    assert "has 35 classes" in text_of(report)
    assert pd.read_csv(report.with_name("metrics.csv"))["accuracy"].min() > 0.8
