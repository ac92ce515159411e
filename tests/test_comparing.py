from rlm.comparing import Parts, differences


def by_key(first, second):
    if isinstance(first, dict) and isinstance(second, dict):
        return Parts(first, second, known_to_differ=list(first) != list(second))
    return first == second


def found(first, second):
    return [(difference.kind, difference.place) for difference in differences(first, second, by_key)]


def test_other_keys_are_reported_before_any_part():
    first, second = {"a": {0: 1}, "b": 2, "c": 3}, {"d": 4, "c": 3, "a": {0: 5}}
    assert found(first, second) == [("keys", ""), ("value", "a[0]"), ("removed", "b"), ("added", "d")]


def test_an_arrangement_is_reported_only_where_no_part_differs():
    assert found({"x": {"a": 1, "b": 2}}, {"x": {"b": 2, "a": 1}}) == [("arrangement", "x")]
    assert found({"x": {"a": 1, "b": 2}}, {"x": {"b": 3, "a": 1}}) == [("value", "x.b")]
