"""`predict` and `monitor`, with a model that has a reference."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from tests.builders import corpus_of, lineage_of
from tests.monitoring.shop import reviews, save_model
from tests.serving.models import keyword_scorer, register

import fmixbert
from fmixbert.core.errors import InputError
from fmixbert.data.corpus import Corpus
from fmixbert.monitoring.reference import Reference, reference_from_test_rows, save_reference
from fmixbert.tracking.store import connect

SOFTWARE = ["browser", "update", "window", "download", "password", "network", "screen", "folder"]
CHINESE = "质量太差了，根本不能用"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def predict(call, model, write, tmp_path):
    def run(content, *options):
        status, stdout, stderr = call(
            "predict", write(content), "--output", tmp_path / "out.csv", "--model", model, *options
        )
        assert status == 0, stderr
        return stdout, stderr, pl.read_csv(tmp_path / "out.csv", infer_schema=False)

    return run


@pytest.mark.parametrize(
    ("content", "has_text"),
    [
        ("id;review\n007;love it\n008;\n;\n009;poor\n", [True, False, False, True]),
        ("anything\nlove it, truly\n\nrefund\n", [True, False, True]),
        ("id,review\n", []),
    ],
)
def test_predict_writes_one_row_for_each_row(predict, content, has_text):
    stdout, _, scored = predict(content, "--json")
    assert scored["p_negative"].is_not_null().to_list() == has_text
    assert json.loads(stdout)["counts"] == Counter(scored["sentiment"].fill_null("without text"))
    assert ("007" in scored.write_csv()) == ("007" in content)


def test_predict_estimates_the_complaints_at_any_threshold(predict):
    batch = reviews(1000, seed=1)
    usual, strict = (
        json.loads(predict(batch.write_csv(), "--json", *more)[0])
        for more in ((), ("--threshold", 0.9))
    )
    truth = (batch["stars"] == 1).mean()
    assert (usual["threshold"], strict["threshold"]) == (0.5, 0.9)
    assert usual["counts"]["negative"] > 2.5 * 1000 * truth
    assert strict["counts"]["negative"] == batch["review"].str.contains("awful").sum()
    assert usual["negative_share"]["estimate"] == pytest.approx(truth, abs=0.04)
    assert strict["negative_share"] == usual["negative_share"]


@pytest.mark.parametrize("rows", [1, 50])
def test_predict_names_a_language_that_the_model_cannot_read(predict, rows):
    stdout, stderr, _ = predict("\n".join(["review", *[CHINESE] * rows]))
    assert "another language, mostly 'zh'" in stderr
    assert "number of complaints" not in stdout


def test_predict_and_python_agree_on_several_columns_and_placeholders(tmp_path):
    keyword_scorer(["Title", "Text"], placeholders=["awful blank"]).save(tmp_path / "model")
    rows = pl.DataFrame({"Title": ["Awful blank!", "poor", None], "Text": ["fine", "odd", None]})
    fmixbert.predict(rows, tmp_path / "out.parquet", tmp_path / "model")
    written = pl.read_parquet(tmp_path / "out.parquet")["p_negative"].to_numpy()
    in_python = fmixbert.load(tmp_path / "model").predict(rows)["p_negative"]
    np.testing.assert_allclose(written, [0.182426, 0.817574, np.nan])
    np.testing.assert_allclose(in_python, written, atol=1e-6)


def test_predict_takes_more_placeholders(predict):
    _, _, scored = predict(
        "review\nawful blank\nawful\n", "--set", "data.placeholders=[awful blank]"
    )
    assert scored["sentiment"].to_list() == [None, "negative"]


def test_predict_without_a_model_says_how_to_get_one(call, write, tmp_path, home, monkeypatch):
    write("raise SystemExit('hid the standard library')", "signal.py")
    monkeypatch.chdir(tmp_path)
    status, _, stderr = call("predict", write("review\nfine\n"), "--output", "out.csv")
    assert status == 2
    assert "fmixbert run DATA" in stderr
    assert not home.exists()


def test_monitor_finds_the_slice_and_the_month_that_got_worse(call, model, write):
    parts = [
        reviews(400, share, seed).with_columns(shop=pl.lit(shop), day=pl.lit(day))
        for seed, (share, shop, day) in enumerate(
            [
                (0.1, "north", "2024-01-05"),
                (0.1, "south", "2024-01-09"),
                (0.5, "east", "2024-02-01"),
            ],
            start=1,
        )
    ]
    batch = pl.concat(parts)
    options = "--model", model, "--slice", "shop", "--date", "day", "--fail-if-drifted", "--json"
    status, stdout, stderr = call("monitor", write(batch.drop("stars").write_csv()), *options)
    assert status == 0, stderr
    found = json.loads(stdout)
    assert found["rows"] == 1200
    assert found["negative_share"]["low"] < (batch["stars"] == 1).mean()
    assert found["negative_share"]["high"] > (batch["stars"] == 1).mean()
    assert [one["value"] for one in found["slices"] if one["worse"]] == ["east"]
    assert [(one["value"], one["rows"]) for one in found["periods"]] == [
        ("2024-01", 800),
        ("2024-02", 400),
    ]
    assert found["periods"][1]["negative_share"]["low"] > 0.35
    logged = connect().get_run(found["run_id"]).data.metrics
    assert logged["negative_share_estimate"] == found["negative_share"]["estimate"]


def test_a_slice_that_training_lacked_is_compared_with_its_earlier_months(model):
    batch = pl.concat(
        reviews(200, share, seed).with_columns(day=pl.lit(day), brand=pl.lit("New"))
        for seed, share, day in [(1, 0.1, "2024-01-05"), (2, 0.4, "2024-02-05")]
    )
    (group,) = fmixbert.monitor(batch, model, slice=["brand"], date="day").slices
    assert group.worse
    assert group.latest == pytest.approx(0.4, abs=0.1)


@pytest.mark.parametrize(
    ("batch", "reason"),
    [
        (reviews(100, seed=1, nouns=SOFTWARE), "Vocabulary"),
        (pl.DataFrame({"review": [CHINESE] * 5}), "Language"),
        (reviews(300, 0.5, seed=1).with_columns(stars=6 - pl.col("stars")), "Accuracy"),
    ],
)
def test_drift_fails_the_command_if_asked(call, model, write, batch, reason):
    file = write(batch.write_csv())
    status, stdout, _ = call("monitor", file, "--model", model, "--fail-if-drifted")
    assert status == 3
    assert f"{reason}: " in stdout


def test_accuracy_is_not_measured_on_training_texts(model):
    found = fmixbert.monitor(reviews(6000).head(30), model)
    assert found.seen_in_training > 20
    assert found.drift.checks[-1].drifted is None


def test_the_list_to_label_comes_back_as_corrections(model, tmp_path):
    batch = reviews(600, seed=1).drop("stars").with_row_index("number")
    listed = pl.read_csv(fmixbert.monitor(batch, model, id="number").to_label)
    assert listed["corrected"].null_count() == 100
    assert listed["text"].str.contains(" odd ").all()
    assert listed["text"].equals(batch["review"][listed["number"]])
    listed.with_columns(corrected=pl.lit("positive")).write_csv(tmp_path / "corrected.csv")
    again = fmixbert.monitor(batch, model, corrections=tmp_path / "corrected.csv")
    assert again.rated == 100
    assert again.drift.checks[-1].drifted is None
    assert not set(pl.read_csv(again.to_label)["text"]) & set(listed["text"])


def test_corrections_do_not_bias_the_estimate(model):
    batch = reviews(300, 0.2, seed=1)
    listed = pl.read_csv(fmixbert.monitor(batch.drop("stars"), model).to_label)
    corrections = listed.select("text").join(batch, left_on="text", right_on="review")
    corrections = corrections.rename({"stars": "corrected"})
    share = fmixbert.monitor(batch.drop("stars"), model, corrections=corrections).negative_share
    assert share.low < (batch["stars"] == 1).mean()
    assert share.high > (batch["stars"] == 1).mean()


def test_a_training_configs_other_export_is_not_counted(model, write):
    config = write(f"data: {{unrated: {write(reviews(50).write_csv())}}}", "settings.yaml")
    assert fmixbert.monitor(reviews(20, seed=1), model, config=config).rows == 20


def test_a_setting_that_scoring_would_ignore_is_refused(model, tmp_path):
    with pytest.raises(InputError, match="no effect"):
        fmixbert.predict(reviews(5), tmp_path / "out.csv", model, set={"data.classes": 3})


def test_an_unmeasured_model_knows_its_language_but_not_its_errors(tmp_path):
    rows = corpus_of(reviews(300)["review"], [None] * 300)
    keyword_scorer().save(tmp_path)
    save_reference(Corpus(rows, lineage_of(rows)), keyword_scorer(), None, tmp_path)
    found = fmixbert.monitor(reviews(100, seed=1).drop("stars"), tmp_path)
    assert [check.drifted for check in found.drift.checks] == [False, False, None, None]
    assert not found.errors_known


def test_the_page_lists_hidden_complaints_as_text(model):
    hidden = pl.DataFrame({"review": ["=awful <script>alert(1)</script>"], "stars": [5]})
    found = fmixbert.monitor(pl.concat([reviews(50, seed=1), hidden]), model)
    page = Path(found.report).read_text()
    assert found.hidden[0].text == hidden["review"].item()
    assert "=awful &lt;script&gt;" in page
    assert "'=awful" in Path(found.to_label).read_text()


def test_a_version_without_any_reference_gets_the_parts_that_are_possible(tmp_path):
    register(keyword_scorer(), tmp_path)
    batch = reviews(600, seed=1)
    unrated = fmixbert.monitor(batch.drop("stars"))
    half_rated = fmixbert.monitor(
        batch.with_columns(pl.when(pl.int_range(600) < 300).then("stars"))
    )
    assert "guess" in unrated.count_in_words
    assert half_rated.negative_share.estimate == pytest.approx(
        (batch["stars"] == 1).mean(), abs=0.04
    )


def test_an_older_models_test_rows_give_its_language_and_errors():
    rows = reviews(300).select(
        text="review",
        label=(pl.col("stars") == 5).cast(pl.Int64),
        answer=0,
        slices=pl.lit([], pl.List(pl.String)),
    )
    reference = reference_from_test_rows(rows)
    assert reference.language == "en"
    assert np.array(reference.rows)[:2, 1].sum() == 300
    assert not reference.has_scores


def test_a_frequent_text_weighs_as_its_rows_whatever_its_fold(tmp_path):
    export = pl.concat(
        [
            reviews(2000),
            pl.DataFrame(
                {"review": ["odd"] * 9000, "stars": 5}, schema_overrides={"stars": pl.Int64}
            ),
        ]
    )
    rows, scorer = corpus_of(export["review"], export["stars"]), keyword_scorer()
    tested = rows.filter(pl.col("text") != "odd", fold="test")
    scores = pl.Series("log_probabilities", scorer.log_probabilities(tested["text"].to_list()))
    save_reference(Corpus(rows, lineage_of(rows)), scorer, tested.with_columns(scores), tmp_path)
    praise = np.array(Reference.load(tmp_path).rows)[1]
    expected = export.filter(stars=5)["review"].str.contains("odd").mean()
    assert praise[1].sum() / praise.sum() == pytest.approx(expected, abs=0.02)


def test_a_reference_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "monitoring.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="Upgrade"):
        Reference.load(tmp_path)
