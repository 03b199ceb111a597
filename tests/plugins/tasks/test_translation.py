import json
import random

import pytest
import sacrebleu
from harness import Workspace

from plugins.tasks import toys

BLEU = sacrebleu.BLEU(tokenize="char")
UNSEEN = toys.sentences(70, "unseen")
TASK = {"data": "pairs", "from": "en", "to": ["de", "fr"]}
MODELS = {"transformer": "transformer", "gpt": {"plugin": "gpt", "layers": 2}}


@pytest.fixture(scope="module", params=MODELS)
def trained(request, tmp_path_factory):
    """A run that has learned the task by its last step, and had not by its first evaluation."""
    trainhost = Workspace(tmp_path_factory.mktemp("translation"))
    task = TASK | {"label_smoothing": 0.1, "eval": {"metrics": ["bleu", "chrf"]}}
    config = toys.config(MODELS[request.param], toys.pairs(trainhost), {"translation": task}, 300)
    return trainhost, trainhost.train(
        config, {"eval.every": 50, "checkpoint.keep_every": 50, "checkpoint.every": 50}
    )


def test_it_learns_each_direction(trained):
    trainhost, run = trained
    for language, rule in {"de": toys.german, "fr": toys.french}.items():
        assert run.last(f"valid/translation/en-{language}/bleu") > 90
        texts = toys.translate(trainhost, run, UNSEEN, to=language)
        assert toys.share_equal(texts, map(rule, UNSEEN)) > 0.85


def test_only_the_target_is_scored_and_only_training_is_smoothed(trained):
    trainhost, run = trained
    targets = (trainhost.path / "pairs.valid.de").read_text()  # A newline for each end token.
    assert run.last("valid/translation/en-de/tokens") == len(targets)
    assert run.last("valid/translation/loss") < 0.3 < 0.5 < run.last("train/translation/loss")


def test_bleu_is_the_same_in_training_from_eval_and_from_sacrebleu(trained):
    trainhost, run = trained
    evaluated = json.loads(trainhost("eval", run, "--checkpoint", 50).stdout)
    written = run.path / "hypotheses/step-00000050/valid.translation.en-de.txt"
    hypotheses = written.read_text().splitlines()
    references = [(trainhost.path / "pairs.valid.de").read_text().splitlines()]
    for metric, peer in {"bleu": BLEU, "chrf": sacrebleu.CHRF()}.items():
        name = f"valid/translation/en-de/{metric}"
        assert 0 < evaluated[name] < 95
        assert run.series(name)[50] == evaluated[name]
        assert peer.corpus_score(hypotheses, references).score == pytest.approx(
            evaluated[name], abs=1e-6
        )


@pytest.mark.parametrize("beam", [1, 4])
def test_the_batch_size_does_not_change_the_text(trained, beam):
    trainhost, run = trained
    flags = "--checkpoint", 50, "--beam", beam, "--batch-size"
    alone, together = (toys.translate(trainhost, run, UNSEEN, *flags, size) for size in (1, 64))
    assert alone == together
    assert len(set(alone)) > 10


def test_a_blank_and_an_overlong_line_keep_their_places(trained):
    trainhost, run = trained
    texts = ["abcd", "", "defab", "a" * 100, "cabe"]
    flags = "--from", "en", "--to", "de", "--truncate"
    result = trainhost("generate", run, *flags, stdin=toys.lines(texts))
    outputs = result.stdout.split("\n")[:-1]
    assert len(outputs) == 5
    assert outputs[::2] == ["ABCD", "DEFAB", "CABE"]
    assert "line 4" in result.stderr
    predicted = toys.predict(trainhost, run, "translation", texts, *flags)
    assert [each["source"] for each in predicted] == texts
    assert [each["hypothesis"] for each in predicted][::2] == outputs[::2]


def test_overlong_pairs_are_dropped_from_training_but_scored_against_untouched_text(trainhost):
    data = toys.pairs(trainhost)
    for path in trainhost.path.glob("pairs.*"):
        path.write_text(
            toys.lines(["abcd"] * 3 + ["aé" * 20 if "valid" in path.name else "a" * 40])
        )
    task = TASK | {"to": "de", "batch_size": 4}
    run = trainhost.train(toys.config("transformer", data, {"translation": task}, 60))
    assert run.last("train/examples") == 60 * 3
    assert "dropped: longer than the context" in run.stderr
    assert "cut: longer than the context" in run.stderr
    assert run.last("valid/translation/examples") == 4
    for command in ("generate", "predict"):
        text = toys.lines(["abcd", "a" * 40, "abcd"])
        refused = trainhost(command, run, stdin=text, code=2)
        assert "line 2: longer than the context" in refused.stderr
        assert refused.stdout.count("\n") == 1
        assert trainhost(command, run, "--truncate", stdin=text).stdout.count("\n") == 3
    hypotheses = (run.path / "hypotheses/step-00000060/valid.translation.txt").read_text()
    references = [(trainhost.path / "pairs.valid.de").read_text().splitlines()]
    expected = BLEU.corpus_score(hypotheses.splitlines(), references).score
    assert run.last("valid/translation/bleu") == pytest.approx(expected) and expected > 0


def labelled_pairs(trainhost):
    """Whether a word is capitalised is known only from its label."""

    def content(texts):
        draw = random.Random(len(texts))
        targets = [[draw.choice((word, word.upper())) for word in (t[:2], t[2:4])] for t in texts]
        return {
            "en": (" ".join(words).lower() for words in targets),
            "de": (" ".join(words) for words in targets),
            "en.spans": (" ".join(str(int(w.isupper())) for w in words) for words in targets),
        }

    return toys.dataset(trainhost, "pairs", "parallel", content)


def test_span_labels_reach_the_encoder(trainhost):
    model = {"plugin": "transformer", "span_labels": 2}
    tasks = {"translation": TASK | {"to": "de"}}
    run = trainhost.train(toys.config(model, labelled_pairs(trainhost), tasks, 200))
    assert run.last("valid/translation/bleu") > 85


def test_span_labels_are_refused_for_a_decoder_only_model(trainhost):
    tasks = {"translation": TASK | {"to": "de"}}
    run = trainhost.train(toys.config("gpt", labelled_pairs(trainhost), tasks, 1), code=2)
    assert "span labels need an encoder-decoder" in run.stderr
