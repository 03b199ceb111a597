import pytest
from harness import corpus
from plugins.datasets.inspector import INSPECTOR, dataset, records


def sentences(trainhost, content, **options):
    found = records(trainhost, dataset("conll", trainhost.write("tags", content), **options))
    assert all(record["text"] == record["text.words"] for record in found)
    return [(record["text"], record["text.tags"]) for record in found]


def test_conll_2003(trainhost):
    content = "-DOCSTART- -X- O\n\nEU NNP B-ORG\nrejects  VBZ O \n\n\n# SYM O"
    assert sentences(trainhost, content) == [("EU rejects", "B-ORG O"), ("#", "O")]


def test_chosen_columns_comments_and_a_space_in_a_word(trainhost):
    content = "# text = New York #\n1\tNew York\tPROPN\t_\n2\t#\tSYM\t_\n\t\n1\tGo\tVERB\t_\n"
    found = sentences(trainhost, content, word_column=2, tag_column=3, comments=True)
    assert found == [("New\u00a0York #", "PROPN SYM"), ("Go", "VERB")]


def test_conllu_gives_its_words_and_upos_without_ranges_and_empty_nodes(trainhost):
    words = ["1 Parle VERB", "2-3 du _", "2 de ADP", "3 le DET", "3.1 est AUX", "4 # SYM"]
    lines = ["{}\t{}\tlemma\t{}\tX".format(*word.split()) + "\t_" * 5 for word in words]
    content = "\n".join(["# text = Parle du #", *lines, "", "# sent_id = 2", lines[0]])
    assert sentences(trainhost, content) == [
        ("Parle de le #", "VERB ADP DET SYM"),
        ("Parle", "VERB"),
    ]
    assert sentences(trainhost, content, word_column=3, tag_column=5)[1] == ("lemma", "X")


def test_a_header_is_no_word(trainhost):
    assert sentences(trainhost, "Token\tTag\nword\tO\n") == [("word", "O")]


def test_wnut17_has_its_published_counts(trainhost):
    found = records(trainhost, dataset("conll", corpus("wnut17") / "wnut17train.conll"))
    assert len(found) == 3394
    for column in ("text.words", "text.tags"):
        assert sum(len(record[column].split(" ")) for record in found) == 62730


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("EU\tB-ORG\nrejects\t\n", "tags:2: 1 columns, but the file's first word has 2"),
        ("EU,B-ORG\n", "tags:1: column 2, the tag, is missing"),
        ("EU\tB-ORG\n\tO\n", "tags:2: column 1, the word, is missing"),
        ("1\tEU\tB-ORG\n2\tsays\tO\n", "tags:1-2: column 1 numbers the words"),
        ("1\tYes\tO\n\n1\tEU\tB-ORG\n2\tsays\tO\n", "tags:3-4: column 1 numbers the words"),
        ("EU\tB-ORG\t_\n", "tags: every tag is _"),
    ],
)
def test_a_bad_line_is_named(trainhost, content, cause):
    assert cause in trainhost.refuses(INSPECTOR, dataset("conll", trainhost.write("tags", content)))
