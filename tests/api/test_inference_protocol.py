import json

import numpy as np
import pytest
from tritonclient import http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.api import tables
from tests.api.calls import fresh_name, refused
from tests.harness.calls import ok

NEW = tables.without_target(tables.mixed(12, seed=1)) | {"depth": np.linspace(-1, 1, 12)}
NUMBERS = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://"), network_timeout=60) as c:
        yield c


@pytest.fixture(scope="module")
def numeric(api):
    table = dict(zip("abc", NUMBERS.T, strict=True))
    return api.train(table | {"y": (NUMBERS[:, 0] > 0).astype(int)})


def tensor(name, values, binary=True):
    values = values.astype(object) if values.dtype.kind == "U" else values
    given = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return given.set_data_from_numpy(values, binary_data=binary)


def texts(array):
    return [value.decode() if isinstance(value, bytes) else value for value in array]


def test_triton_finds_the_server_and_the_model(client, classifier):
    name = classifier["name"]
    assert client.is_server_live() and client.is_server_ready()
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.is_model_ready(name) and client.is_model_ready(name, "1")
    assert not client.is_model_ready(name, "2") and not client.is_model_ready("nothing")
    metadata = client.get_model_metadata(name, "1")
    assert (metadata["name"], metadata["versions"]) == (name, ["1"])
    assert [(t["name"], t["datatype"]) for t in metadata["inputs"] + metadata["outputs"]] == [
        ("size", "FP64"),
        ("depth", "FP64"),
        ("colour", "BYTES"),
        ("seen", "BYTES"),
        ("predictions", "BYTES"),
        ("probabilities", "FP64"),
    ]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_triton_sends_a_tensor_per_column(api, client, classifier, binary, shape):
    inputs = [tensor(name, x.reshape(shape), binary) for name, x in reversed(NEW.items())]
    outputs = [triton.InferRequestedOutput(n, binary) for n in ("probabilities", "predictions")]
    result = client.infer(classifier["name"], inputs, outputs=outputs, request_id="7")
    expected = api.predict(classifier, NEW)
    assert texts(result.as_numpy("predictions")) == expected["predictions"]
    assert result.as_numpy("probabilities").tolist() == expected["probabilities"]
    assert result.get_response()["id"] == "7"


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_triton_sends_one_matrix(api, client, numeric, binary, compression):
    inputs = [tensor("input", NUMBERS, binary)]
    result = client.infer(numeric["name"], inputs, request_compression_algorithm=compression)
    expected = api.predict(numeric, dict(zip("abc", NUMBERS.T, strict=True)))
    assert result.as_numpy("predictions").dtype == np.int64
    assert result.as_numpy("predictions").tolist() == expected["predictions"]
    assert result.as_numpy("probabilities").tolist() == expected["probabilities"]


def test_nan_in_a_binary_tensor_is_missing(api, client, regressor):
    inputs = [tensor(name, x) for name, x in (NEW | {"depth": np.full(12, np.nan)}).items()]
    expected = api.predict(regressor, NEW | {"depth": [None] * 12})["predictions"]
    assert client.infer(regressor["name"], inputs).as_numpy("predictions").tolist() == expected


def test_triton_chooses_a_version(api, client, plain):
    name = fresh_name()
    for _ in range(2):
        api.train(plain, name=name, learner={"method": "tree"})
    inputs = [tensor(name, x) for name, x in NEW.items()]
    chosen = [client.infer(name, inputs, v).get_response()["model_version"] for v in ("1", "")]
    assert chosen == ["1", "2"]


def test_triton_shows_our_errors(client, classifier):
    with pytest.raises(InferenceServerException, match="no model 'nothing'"):
        client.get_model_metadata("nothing")
    with pytest.raises(InferenceServerException, match="colour"):
        client.infer(classifier["name"], [tensor(name, NEW[name]) for name in ("size", "depth")])


def test_a_data_frame_as_mlserver_sends_it(api, classifier):
    frame = NEW | {"depth": [None, *NEW["depth"][1:]], "colour": ["mauve", *NEW["colour"][1:]]}
    inputs = [
        {"name": name, "shape": [12, 1], "datatype": "FP64", "data": list(values)}
        | ({"datatype": "BYTES", "parameters": {"content_type": "str"}} if is_text else {})
        for name, values in frame.items()
        for is_text in [name in ("colour", "seen")]
    ]
    request = {"parameters": {"content_type": "pd"}, "inputs": inputs}
    reply = ok(api.client.post(f"/v2/models/{classifier['name']}/infer", json=request))
    predictions, probabilities = reply["outputs"]
    expected = api.predict(classifier, frame)
    assert predictions["data"] == expected["predictions"]
    rebuilt = np.reshape(probabilities["data"], probabilities["shape"])
    assert rebuilt.tolist() == expected["probabilities"]
    assert "mauve" in reply["parameters"]["warnings"]


def test_a_matrix_may_be_nested(api, numeric):
    flat = {"name": "x", "shape": [2, 3], "datatype": "FP64", "data": [1, 2, 3, -4, 5.5, None]}
    nested = flat | {"data": [[1, 2, 3], [-4, 5.5, None]]}
    path = f"/v2/models/{numeric['name']}/infer"
    first, second = (ok(api.client.post(path, json={"inputs": [t]})) for t in (flat, nested))
    assert first == second and first["outputs"][0]["data"] == [1, 0]


def test_a_long_tensor_gives_the_same_as_its_bytes(client, api, numeric):
    values = np.random.default_rng(1).normal(size=(30_000, 3))
    expected = client.infer(numeric["name"], [tensor("x", values)]).as_numpy("predictions")
    for data in (values.tolist(), values.ravel().tolist()):
        given = {"name": "x", "shape": values.shape, "datatype": "FP64", "data": data}
        reply = api.client.post(f"/v2/models/{numeric['name']}/infer", json={"inputs": [given]})
        assert ok(reply)["outputs"][0]["data"] == expected.tolist()


def test_too_many_rows_are_refused_by_their_shape(api, numeric):
    given = {"name": "x", "shape": [2**31 - 1, 3], "datatype": "FP64", "data": []}
    reply = api.client.post(f"/v2/models/{numeric['name']}/infer", json={"inputs": [given]})
    assert "at most 1,000,000 rows" in refused(reply, 413)


@pytest.mark.parametrize(
    ("changes", "binary", "named"),
    [
        ({"data": [1, 2]}, b"", "shape"),
        ({"data": [[1, 2], [3]]}, b"", "shape"),
        ({"data": [1, 2, {}]}, b"", "only numbers"),
        ({"data": [1, 2, float("nan")]}, b"", "NaN"),
        ({"data": [1, 2], "shape": [1, 2]}, b"", "3"),
        ({"data": [], "shape": [1000, 0]}, b"", "3"),
        ({"data": 5}, b"", "array"),
        ({"data": None}, b"", "'data'"),
        ({}, b"", "'data'"),
        ({"datatype": "FP8"}, b"", "datatype"),
        ({"parameters": {"binary_data_size": 24}}, bytes(23), "23 bytes"),
        ({"parameters": {"binary_data_size": 24}}, bytes(25), "no input"),
        ({"parameters": {"binary_data_size": 23}}, bytes(23), "whole"),
        ({"parameters": {"binary_data_size": 5}, "datatype": "BYTES"}, b"\x09\0\0\0a", "whole"),
    ],
    ids=range(14),
)
def test_a_malformed_tensor_is_refused(api, numeric, changes, binary, named):
    given = {"name": "x", "shape": [1, 3], "datatype": "FP64"} | changes
    header = json.dumps({"inputs": [given]}).encode()
    reply = api.client.post(
        f"/v2/models/{numeric['name']}/infer",
        content=header + binary,
        headers={"inference-header-content-length": str(len(header))},
    )
    assert named in refused(reply)
    assert reply.json()["error"] == reply.json()["detail"]
