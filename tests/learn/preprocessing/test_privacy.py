"""Names, addresses and identifiers leave nothing in a model file."""

import itertools
import json

import pandas as pd
import pytest

from aml_learn.preprocessing import fit_schema
from aml_learn.serialization.schema import encode_schema

FIRST_NAMES = ["Agnes", "Björn", "Chidi", "Dmitri", "Émile", "Farah"]
LAST_NAMES = ["Okafor", "Lindqvist", "Moreau", "Tanaka", "Novak", "Haddad"]
PEOPLE = list(itertools.product(FIRST_NAMES, LAST_NAMES))


def get_saved_record(name, values):
    """Return the column's record in the model file."""
    return encode_schema(fit_schema(pd.DataFrame({name: values}))[0])["columns"][0]


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
@pytest.mark.parametrize(
    "template",
    [
        "{0} de la {1}",
        "{0} Maria {1} <{0}.{1}@example.org>",
        "via {0} {1} 12, 00100 roma",
        "ul. {0} {1} 5, 00-238 warszawa",
        "{0} {1} weg 7 10115 berlin",
        "c/o {0} {1}, unit 4, harbour view, cork",
    ],
)
def test_column_of_people_or_addresses_stores_no_name(template, case):
    values = [case(template.format(*person)) for person in PEOPLE]
    record = json.dumps(get_saved_record("x", values), ensure_ascii=False).lower()
    assert not [name for name in FIRST_NAMES + LAST_NAMES if name[:4].lower() in record]
    assert get_saved_record("address", values) == {"name": "address", "kind": "identifier"}


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("Customer Name", "{0} {1}"),
        ("surname", "{0}-{1}"),
        ("patient_id", "P-{0}{1}"),
        ("billing address", "{1} House, {0}"),
        ("x", "{0}.{1}@example.org"),
        ("x", "Dr. {0} {1}"),
        ("x", "4 {0} {1} Road"),
    ],
)
def test_frequent_people_are_still_identifiers(name, template):
    values = [template.format(*person) for person in PEOPLE] * 6
    assert get_saved_record(name, values) == {"name": name, "kind": "identifier"}


def test_identifier_shared_by_a_few_rows_is_not_stored():
    tickets = [f"PC {n}" for n in range(400)] + ["CA 2343"] * 7 + ["PC 1", "PC 2"] * 4
    assert get_saved_record("Ticket", tickets + tickets[:90])["kind"] == "identifier"


def test_few_people_are_stored_only_if_frequent():
    values = ["nobody"] * 40 + [" ".join(person) for person in PEOPLE[:12]] * 2
    assert get_saved_record("Full name", values)["categories"] == ["nobody"]


def test_long_numbers_are_not_stored():
    assert get_saved_record("card", [2**60 + 99_991 * n for n in range(30)]).keys() == {
        "name",
        "kind",
    }
    X = pd.DataFrame({"Home phone": range(5550100, 5559000, 89), "x": [0, 1] * 50})
    assert fit_schema(X)[0].dropped_columns == {"Home phone": "identifier"}


def test_product_names_are_stored():
    values = [" ".join(person) for person in PEOPLE] * 6
    assert len(get_saved_record("product_name", values)["categories"]) == len(PEOPLE)


ENDINGS = [
    "and wants a refund",
    "but it was too late",
    "so we sent a new one",
    "which was very kind",
]


@pytest.mark.parametrize(
    "template",
    [
        "Agnes Okafor rang about order {0}",
        "The parcel {0} was left with Agnes",
        "we told mrs okafor about order {0}",
        "Order {0} (Agnes O'Okafor) was lost",
        "order {0} went to 17 okafor road",
        "Order {0} went to Okafor Gardens, Agnes",
    ],
)
def test_name_inside_a_sentence_is_not_stored(template):
    values = [f"{template.format(letter)} {end}" for letter in "abcdef" for end in ENDINGS]
    record = json.dumps(get_saved_record("Subject", values))
    assert "refund" in record and "agnes" not in record and "okafor" not in record


@pytest.mark.parametrize("person", ["Agnes Okafor", "Peter Smith", "Priya"])
@pytest.mark.parametrize("case", [str.lower, str.upper, str.capitalize])
@pytest.mark.parametrize("template", ["{0} rang about it", "we spoke to {0} about it"])
def test_infrequent_name_is_not_stored_in_any_case(template, case, person):
    named = [f"{template.format(person)} {n} {ENDINGS[n % 4]}" for n in range(19)]
    values = [f"order {n} was sent {ENDINGS[n % 4]}" for n in range(40)] + named
    values += [f"the zipper broke on day {n}" for n in range(3)]
    stored = get_saved_record("x", list(map(case, values)))["words"]
    assert {"refund", "zipper broke"} <= set(stored)
    assert not set(person.lower().split()) & set(" ".join(stored).split())


def test_sentence_initial_name_is_dropped_and_frequent_jargon_is_stored():
    values = [f"Priya reset the wifi on day {n} {ENDINGS[n % 4]}" for n in range(40)]
    stored = get_saved_record("x", values)["words"]
    assert "wifi" in stored and "priya" not in " ".join(stored)


def test_other_language_stores_frequent_lowercase_words():
    values = [f"Pedido {n} llegó muy tarde y quiero un reembolso" for n in range(30)]
    values += [f"Priya dijo que caja {n} estaba rota" for n in range(10)]
    values += [f"hablé con okafor sobre mi pedido {n}" for n in range(9)]
    stored = " ".join(get_saved_record("x", values)["words"])
    assert "rota" in stored and "priya" not in stored and "okafor" not in stored


def test_rare_character_bigram_is_not_stored():
    values = [f"{'王伟说' * (n < 9)}这次的服务真的很好{chr(0x4E00 + n)}" for n in range(30)]
    stored = get_saved_record("x", values)["words"]
    assert "服务" in stored and "王伟" not in stored


def test_frequent_capitalized_words_are_not_stored():
    values = [f"Das Essen war sehr gut, sagt Agnes Okafor zu {letter}" for letter in "abcdefghijkl"]
    stored = get_saved_record(
        "x", [*values, *(f"Ich sprach mit Priya und {n} Gästen" for n in range(12))]
    )
    assert "gut" in stored["words"] and not {"essen", "okafor", "priya"} & set(stored["words"])


@pytest.mark.parametrize("sentence", ["배송 정말 빠르고 품질 좋아요", "الخدمة كانت جيدة جدا اليوم"])
def test_sentences_in_a_caseless_script_are_text(sentence):
    values = list(map(" ".join, itertools.permutations(sentence.split())))
    assert set(sentence.split()) <= set(get_saved_record("x", values)["words"])
