import pytest

from plugins.tasks import toys

TASKS = {"tagger": {"plugin": "token_classification", "data": "tagged"}}


@pytest.mark.parametrize("model", ["bert", "transformer"])
def test_it_learns_tags_and_keeps_them_without_the_data(trainhost, model):
    run = trainhost.train(toys.config(model, toys.tagged(trainhost), TASKS, 100))
    assert run.last("valid/tagger/entity_f1") == 1
    assert run.weights()["task.tagger.head.weight"].shape == (3, 32)

    for path in trainhost.path.glob("tagged.*"):
        path.unlink()
    texts = ["a c f", "", "f b " * 40, "d" * 100 + " a"]
    results = toys.predict(trainhost, run, "tagger", texts)
    assert [result["words"].split() for result in results] == [text.split() for text in texts]
    assert [len(result["tags"].split()) for result in results] == [3, 0, 80, 2]
    assert results[0]["tags"] == "B-person O B-place"


def test_a_tag_that_training_lacks_is_counted_and_missed(trainhost):
    data = toys.tagged(trainhost)
    trainhost.write("tagged.valid", "a\tB-person\nc\tB-novel\nd\tO\n")
    run = trainhost.train(toys.config("bert", data, TASKS, 100))
    assert "a tag that the training data lacks" in run.stderr
    assert run.last("valid/tagger/tokens") == 2
    assert run.last("valid/tagger/entity_recall") == 0.5
