from random import Random

import pytest
from fuzz.mutation import mutated
from fuzz.readers import EXAMPLES, READERS

TRIALS = 25


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    reader, random = READERS[name], Random(name)
    seeds = reader.seed_bytes(tmp_path)
    assert seeds and all(reader.accepts(seed, tmp_path) for seed in seeds)
    damaged = [b"", *(mutated(random.choice(seeds), random) for _ in range(TRIALS))]
    assert not all([reader.accepts(each, tmp_path) for each in damaged])  # noqa: C419 (try all)


@pytest.mark.parametrize(
    ("name", "text", "is_read"),
    [
        ("fret", '{"requirements": [NUMBER]}', False),
        ("campaign", "format = NUMBER", False),
        ("rules", (EXAMPLES / "rules/pump.rules").read_text().replace(" #1", " #NUMBER"), True),
    ],
    ids=["fret", "campaign", "rules"],
)
def test_a_number_with_more_digits_than_python_converts(name, text, is_read, tmp_path):
    assert "NUMBER" in text
    content = text.replace("NUMBER", "9" * 5000).encode()
    assert READERS[name].accepts(content, tmp_path) == is_read


UNCLOSED = '"' + '\\"' * 400_000
DIGITS = "1" * 800_000 + "x"
SPACES = " " * 800_000
LIST = "%%Question\nAll\n- T [num]\n%\n%%CoveringList\nFire {{ T > {} }}\n%\n"
LONG_RUNS = {
    "suite-quote": ("test_suite", f"%%TestSuite\none {{ T = {UNCLOSED} : ; }}\n%\n", False),
    "suite-digits": ("test_suite", f"%%TestSuite\none {{ T = {DIGITS} : ; }}\n%\n", True),
    "list-quote": ("covering_list", LIST.format(UNCLOSED), False),
    "list-digits": ("covering_list", LIST.format(f"5 [{DIGITS[:-1]}e]"), False),
    "list-spaces": ("covering_list", LIST.format(f"5 [{SPACES}x"), False),
    "hugin-quote": ("hugin", f"node a {{ label = {UNCLOSED}; }}", False),
    "bif-quote": ("bif", f"network {UNCLOSED} {{ }}", False),
    "scenario-quote": ("scenario", f"sensors @0 {{ a = {UNCLOSED} }};", False),
    "plant-spaces": ("plant", f"{SPACES}\n{(EXAMPLES / 'plant/rover.plant').read_text()}", True),
}


@pytest.mark.parametrize("case", LONG_RUNS)
def test_a_long_run_of_one_character_does_not_stall_a_reader(case, tmp_path):
    """A pattern that scans the run again from each of its characters would take an hour."""
    name, text, is_read = LONG_RUNS[case]
    assert READERS[name].accepts(text.encode(), tmp_path) == is_read
