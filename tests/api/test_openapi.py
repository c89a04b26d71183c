import re
import subprocess
import sys

import jsonschema_rs
import pytest

from core.catalogue import METHODS
from tests.api.calls import V1, error_type, refused
from tests.harness.calls import ok

FIRST = ["upload_dataset", "submit_job", "get_job"]
LAST = ["set_alias", "delete_alias", "delete_model", "delete_dataset"]
CHECKS = ["not_a_server_error", "status_code_conformance", "content_type_conformance"]
CHECKS += ["response_schema_conformance"]


@pytest.fixture(scope="module")
def document(lite):
    return ok(lite.client.get("/openapi.json"))


@pytest.fixture(scope="module")
def operations(document):
    found = [
        operation | {"method": method, "path": path}
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    by_id = {operation["operationId"]: operation for operation in found}
    assert len(by_id) == len(found)
    return by_id


def send_example(client, operation):
    """With just what the docs page fills in."""
    values = {"path": {}, "query": {}, "header": {}}
    for parameter in operation.get("parameters", []):
        if "examples" in parameter:
            parameter = {"example": parameter["examples"]["example"]["value"]} | parameter
        if "example" in parameter:
            values[parameter["in"]][parameter["name"]] = parameter["example"]
    body = {}
    if "requestBody" in operation:
        media_type, content = next(iter(operation["requestBody"]["content"].items()))
        body = {"json" if media_type == "application/json" else "content": content["example"]}
    path = operation["path"].format(**values["path"])
    return client.request(operation["method"], path, params=values["query"], **body)


def test_the_examples_run_in_sequence_and_reply_as_documented(api, document, operations):
    between = [name for name in operations if name not in FIRST + LAST]
    for name in FIRST + between + LAST:
        reply = send_example(api.client, operations[name])
        assert reply.is_success, (name, reply.text)
        content = operations[name]["responses"][str(reply.status_code)].get("content", {})
        if reply.content and reply.headers["content-type"] == "application/json":
            schema = content["application/json"]["schema"] | {"components": document["components"]}
            jsonschema_rs.validate(schema, reply.json())


def test_a_client_can_be_generated(document, operations):
    for name, operation in operations.items():
        assert re.fullmatch(r"[a-z]+(_[a-z]+){0,4}", name) and operation["description"]
        for status, reply in operation["responses"].items():
            content = reply.get("content", {})
            assert status == "204" or content, (name, status)
            assert status < "400" or list(content) == [error_type(operation["path"])], (
                name,
                status,
            )
            assert all(kind.get("schema") or kind.get("itemSchema") for kind in content.values())
    schemas = document["components"]["schemas"]
    assert set(re.findall(r"#/components/schemas/([\w.-]+)", str(document))) == set(schemas)
    assert [name for name in schemas if not name.isalnum()] == []
    assert schemas["JobRequest"]["properties"]["learner"]["$ref"].endswith("/Learner")
    assert set(schemas["Learner"]["discriminator"]["mapping"]) == set(METHODS)


def test_each_status_has_an_example_of_its_own(operations):
    examples = {
        (int(status), content["example"]["status"], content["example"]["detail"])
        for operation in operations.values()
        for status, reply in operation["responses"].items()
        if status >= "400"
        for content in reply["content"].values()
    }
    assert all(status == shown for status, shown, _ in examples)
    assert len({detail for *_, detail in examples}) == len(examples) >= 9


def test_every_field_has_a_description_and_an_example(document, operations):
    fields = {
        f"{owner}.{name}": field
        for owner, schema in document["components"]["schemas"].items()
        for name, field in schema.get("properties", {}).items()
    }
    fields |= {
        f"{owner}?{parameter['name']}": parameter["schema"] | parameter
        for owner, operation in operations.items()
        for parameter in operation.get("parameters", [])
    }
    assert [name for name, field in fields.items() if not field.get("description")] == []
    # A nested object's example is made of those of its own fields.
    plain = {name: field for name, field in fields.items() if "$ref" not in str(field)}
    assert [name for name, field in plain.items() if "examples" not in field] == []


def test_the_docs_page_needs_no_other_host(lite, document):
    page = lite.client.get("/docs").text
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)
    assert len(links) == 4 and "://" not in page
    assert {lite.client.get(link).status_code for link in links} == {200}
    assert document["components"]["securitySchemes"]["key"]["scheme"] == "bearer"


def test_a_wrong_path_or_method_gets_a_problem_document(lite):
    refused(lite.client.get(f"{V1}/nothing"), 404)
    refused(lite.client.patch(f"{V1}/datasets"), 405)


def test_generated_requests_get_no_server_error_and_no_undocumented_reply(
    launch, operations, tmp_path
):
    server = launch(max_members=300)
    for name in FIRST:
        send_example(server.client, operations[name]).raise_for_status()
    # An alias keeps the model, and so its dataset, from being deleted on the way.
    ok(server.client.put(f"{V1}/models/example/aliases/kept"))
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    options = ["--checks", ",".join(CHECKS), "--seed", "1", "--max-examples", "12", "--no-shrink"]
    options += ["--phases", "examples,fuzzing", "--suppress-health-check", "all"]
    result = subprocess.run(
        command + options, cwd=tmp_path, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Traceback" not in server.log
