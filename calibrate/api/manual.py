"""The API's own page, drawn from its OpenAPI description."""

import json
from collections import defaultdict
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI
from ninja.openapi.docs import DocsBase

Json = dict[str, Any]


class Field(NamedTuple):
    name: str
    kind: str
    default: str  # Or "required".


class Call(NamedTuple):
    method: str
    path: str
    title: str
    description: list[str]  # Odd entries are code.
    inputs: dict[str, list[Field]]
    example: str
    reply: list[str]


class Manual(DocsBase):
    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        description, topics = api.get_openapi_schema(path_prefix="/"), defaultdict(list)
        for path, methods in description["paths"].items():
            for method, call in methods.items():
                topics[call["tags"][0]].append(_call(method, path, call, description["components"]["schemas"]))
        return render(request, "api.html", {"topics": dict(topics), "root": request.build_absolute_uri(".")})


def _call(method: str, path: str, call: Json, schemas: Json) -> Call:
    def resolved(schema: Json) -> Json:
        return schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    query = [_field(p["name"], p["schema"], p["required"]) for p in call["parameters"] if p["in"] == "query"]
    inputs, example = {"Query": query}, ""
    for media, content in call.get("requestBody", {}).get("content", {}).items():
        body = resolved(content.get("schema", {}))
        fields = [_field(name, s, name in body.get("required", ())) for name, s in body.get("properties", {}).items()]
        inputs["JSON body" if media == "application/json" else "Form"] = fields
        example = json.dumps(content["example"]) if "example" in content else ""
    reply = next(iter(call["responses"].values())).get("content", {}).get("application/json", {}).get("schema", {})
    return Call(
        method.upper(),
        path.replace("{project}", "PROJECT"),
        call["summary"].capitalize(),
        call.get("description", "").split("`"),
        {place: fields for place, fields in inputs.items() if fields},
        example,
        list(resolved(reply.get("items", reply)).get("properties", ())),
    )


def _field(name: str, schema: Json, required: bool) -> Field:
    default = schema.get("default")
    return Field(
        name, _kind(schema), "required" if required else "" if default in (None, "", [], {}) else json.dumps(default)
    )


def _kind(schema: Json) -> str:
    if "anyOf" in schema:
        return " or ".join(_kind(option) for option in schema["anyOf"] if option.get("type") != "null")
    if "enum" in schema:
        return ", ".join(schema["enum"])
    if schema.get("type") == "array":
        return f"list of {_kind(schema['items'])}s"
    return "file" if schema.get("format") == "binary" else schema.get("type", "object")
