import json

import pytest

from rlm.errors import InputError
from rlm.models.spec import Model

URL = "http://127.0.0.1:8000/v1"


def test_a_stored_model_is_rebuilt_whole():
    options = {"thinking": {"type": "enabled", "budget_tokens": 1024}, "stop": ["END"]}
    model = Model("openai/m", api_base=URL, context_window=8000, timeout=2.5, temperature=0, options=options)
    assert Model(**json.loads(json.dumps(model._storable()))) == model


def test_no_secret_is_stored_or_shown():
    model = Model(
        "openai/m",
        api_base="http://ann:SECRET1@127.0.0.1:8000/v1?api-version=2&api-key=SECRET2",
        api_key="SECRET3",
        options={
            "aws_secret_access_key": "SECRET4",
            "azure_ad_token": "SECRET5",
            "extra_headers": {"X-Team": "SECRET6"},
            "extra_body": {"accounts": [{"password": "SECRET7"}]},
            "runtime_endpoint": "http://ann:SECRET8@127.0.0.1",
            "token_provider": lambda: "SECRET9",
            "top_p": 0.5,
        },
    )
    assert "SECRET" not in f"{model} {model!r} {model._storable()}"
    assert Model(**model._storable()) == Model(
        "openai/m", api_base=f"{URL}?api-version=2", options={"top_p": 0.5}
    )


def test_repr_shows_only_what_was_set():
    assert repr(Model("local", context_window=2048)) == "Model('local', context_window=2048)"


def test_a_model_is_hashable_and_keeps_its_own_options():
    options = {"seed": 1}
    model = Model("openai/m", options=options)
    options["seed"] = 2
    assert model in {Model("openai/m", options={"seed": 1})}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"name": ""}, "name"),
        ({"name": None}, "name"),
        ({"name": "local/"}, "name"),
        ({"api_base": "localhost:8000"}, "api_base"),
        ({"api_base": "http://ann:SECRET@127.0.0.1:port"}, "api_base"),
        ({"api_key": "SECRET\n"}, "api_key"),
        ({"api_key": ""}, "api_key"),
        ({"context_window": "8k"}, "context_window"),
        ({"context_window": 1000, "max_output_tokens": 1000}, "no room"),
        ({"max_output_tokens": True}, "max_output_tokens"),
        ({"timeout": 0}, "timeout"),
        ({"retries": -1}, "retries"),
        ({"temperature": float("nan")}, "temperature"),
        ({"input_price": 1}, "both input_price and output_price"),
        ({"cached_price": 1}, "both input_price and output_price"),
        ({"takes_images": "no"}, "takes_images"),
        ({"options": ["seed"]}, "options"),
        ({"options": {"api_key": "SECRET"}}, "Use api_key="),
        ({"options": {"stream": True}}, "stream"),
        ({"name": "local", "api_base": URL}, "openai/MODEL"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(InputError) as caught:
        Model(**{"name": "openai/m", **settings})
    assert cause in str(caught.value) and "SECRET" not in str(caught.value)
