import io

import pytest

from kubectl_lastapplied.core.config.manifests import Source, read_manifests
from kubectl_lastapplied.core.model.errors import InputError
from kubectl_lastapplied.local.files import read_text
from kubectl_lastapplied.local.sources import EXTENSIONS, read_file
from tests.support.oversize import HEAD, MIB, PAST_A_LIMIT


def read(text, warn=pytest.fail):
    return read_manifests(Source("f", read_text(io.BytesIO(text.encode()), "f")), warn)


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_and_the_limit_named(name):
    make, words = PAST_A_LIMIT[name]
    with pytest.raises(InputError, match=words):
        read(make(), warn=lambda _: None)


@pytest.mark.parametrize(
    "template",
    [HEAD + "x: @", '{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "x": @}'],
)
def test_the_depth_limit_is_exact_and_the_same_for_yaml_and_json(template):
    assert len(read(template.replace("@", "[" * 99 + "]" * 99))) == 1
    with pytest.raises(InputError, match="100 levels"):
        read(template.replace("@", "[" * 100 + "]" * 100))


def test_the_document_limit_is_not_a_limit_on_the_file():
    assert len(read(f"{HEAD}x: {'a' * 3 * MIB}\n---\n" * 3)) == 3


def test_a_file_gives_a_bounded_number_of_warnings():
    warnings = []
    read(HEAD + "a: 1\n" * 1000, warnings.append)
    assert warnings[100:] == ["f: only its first 100 warnings are shown"]


def test_real_manifests_are_within_the_limits(corpus):
    paths = [path for path in corpus.rglob("*") if path.name.endswith(EXTENSIONS)]
    found = [each for path in paths for each in read_manifests(read_file(path), lambda _: None)]
    assert len(found) > 100
