import pytest

from db.arrays import array_literal
from db.queries import run_sql


@pytest.mark.parametrize("items", [[], [""], ["NULL"], ['a","b', "c\\", "{d, e}", " é\n"]])
def test_an_array_reaches_postgresql_as_it_was(environment, items):
    assert run_sql("SELECT %s::text[]", [array_literal(iter(items))]) == [(items,)]
