from itertools import combinations

import naive
import pytest

from interplay import InputError, datasets


@pytest.mark.slow
def test_the_artificial_domain_has_the_interactions_that_it_declares():
    domain = datasets.artificial(8000)
    columns = {name: values.tolist() for name, values in domain.X.items()}
    y = domain.y.tolist()
    gains = {(a, b): naive.gain(columns[a], columns[b], y) for a, b in combinations(columns, 2)}
    assert {pair for pair, gain in gains.items() if gain > 0.015} == set(domain.synergies[1:])
    assert set(sorted(gains, key=gains.get)[:2]) == set(domain.redundancies)
    bits = [columns[name] for name in domain.synergies[0]]
    assert naive.information(bits, y) == pytest.approx(0.39, abs=0.03)  # 1 - H(0.85)
    assert sorted(name for group in domain.structure for name in group) == sorted(columns)
    either = domain.X.or_1 | domain.X.or_2
    assert domain.y.groupby(either).mean().tolist() == pytest.approx([0.05, 0.65], abs=0.02)


@pytest.mark.parametrize("generate", [datasets.artificial, datasets.parity])
def test_the_seed_settles_the_rows(generate):
    assert generate(50).data.equals(generate(50, seed=0).data)
    assert not generate(50).data.equals(generate(50, seed=1).data)


@pytest.mark.parametrize("noise", [0, 0.2])
def test_parity_decides_the_class_but_for_noise(noise):
    table = datasets.parity(4000, 4, irrelevant=2, noise=noise)
    wrong = table.X[list(table.synergies[0])].sum(axis=1) % 2 != table.y
    assert wrong.mean() == pytest.approx(noise, rel=0.1)
    assert table.X.shape == (4000, 6)


def test_tuberculosis_shows_simpsons_paradox():
    table = datasets.tuberculosis()

    def percent_dead(*by):
        deaths = table.data.assign(dead=table.data.people * table.y).groupby(list(by), sort=False)
        return (100 * deaths.dead.sum() / deaths.people.sum()).round(2).tolist()

    assert percent_dead("location") == [0.19, 0.22]
    assert percent_dead("location", "race") == [0.18, 0.56, 0.16, 0.33]
    assert list(table.X) == ["location", "race"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: datasets.artificial(0), "rows is 0"),
        (lambda: datasets.parity(10, 1.5), "bits is 1.5"),
        (lambda: datasets.parity(10, noise=2), "noise is 2"),
        (lambda: datasets.worked_example("and"), "no example 'and'"),
    ],
)
def test_bad_arguments_name_their_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
