"""What the provenance stage writes."""

import hashlib
import json
import socket
import subprocess
import tracemalloc
from importlib import metadata

import pytest
import yaml
from google.protobuf import json_format
from in_toto_attestation.predicates.provenance.v1 import provenance_pb2
from in_toto_attestation.v1 import statement_pb2
from in_toto_attestation.v1.resource_descriptor import ResourceDescriptor
from in_toto_attestation.v1.statement import Statement
from jsonschema import Draft202012Validator

from gutenbpe import GutenbpeError
from gutenbpe.common.files import json_bytes
from gutenbpe.provenance.record import document_sha256, outputs, write_document
from gutenbpe.stages import graph
from gutenbpe.stages.provenance import published_schema as schema
from support.holmes import FACTS
from support.mixed import output_hashes, sha256
from support.workspaces import build, set_params

DERIVED = {"reports/provenance.json", "reports/provenance.intoto.json", "reports/index.html"}


def read(path):
    return json.loads(path.read_bytes())


def test_holmes_has_the_known_facts(holmes):
    (book,) = read(holmes.provenance)["books"]
    expected = FACTS | {
        "encoding": "utf-8",
        "copyrighted": False,
        "heading_regex": r"^(I|II|III|IV|V|VI|VII|VIII|IX|X|XI|XII)\. [A-Z][A-Z’' -]+$",
    }
    assert {key: book[key] for key in expected} == expected
    assert (len(book["split"]["train"]), book["split"]["val"]) == (10, ["XI"])
    assert "Jose Menendez" in book["credit"]
    Draft202012Validator(schema()).validate(read(holmes.provenance))


def test_every_output_is_recorded_with_its_hash(mixed):
    on_disk = {path: digest for path, digest in output_hashes(mixed).items() if path not in DERIVED}
    assert outputs(read(mixed.provenance)) == on_disk


def test_the_users_files_are_recorded(mixed):
    provenance = read(mixed.provenance)
    notes, log = provenance["files"]
    names = ["inner/tolls.py", "tides.txt"]
    listing = subprocess.check_output(["sha256sum", *names], cwd=mixed.root / "notes")
    assert notes == {
        "path": "notes",
        "field": "text",
        "files": 2,
        "bytes": sum((mixed.root / "notes" / name).stat().st_size for name in names),
        "sha256": hashlib.sha256(listing).hexdigest(),
    }
    assert (log["field"], log["sha256"]) == ("entry", sha256(mixed.root / "log.jsonl"))
    rival = provenance["stages"]["baseline"]["inputs"]["rival.json"]
    assert rival == sha256(mixed.root / "rival.json")


@pytest.mark.parametrize("stage", ["strip", "split", "train", "encode", "report", "sweep"])
def test_a_stage_has_the_inputs_and_outputs_that_dvc_gives_it(mixed, stage):
    def files(entries):
        paths = [next(iter(entry)) if isinstance(entry, dict) else entry for entry in entries]
        return {
            file: digest
            for file, digest in output_hashes(mixed).items()
            if any(f"{file}/".startswith(f"{path}/") for path in paths)
        }

    declared = yaml.safe_load(mixed.dvc_file.read_bytes())["stages"][stage]
    assert read(mixed.provenance)["stages"][stage] == {
        "inputs": files(declared["deps"]),
        "outputs": files(declared["outs"] + declared.get("metrics", [])),
    }


def test_nothing_of_this_machine_is_recorded(holmes, mirror):
    for path in (holmes.provenance, holmes.intoto):
        text = path.read_text("utf-8")
        for private in (str(holmes.root), str(mirror), f'"{socket.gethostname()}"', "probe"):
            assert private not in text


def test_another_folder_and_the_probe_change_no_byte(ws, mixed):
    set_params(ws, {"probe.vocab_sizes": [300], "probe.seeds": 1})
    ws.probe_dir.mkdir()
    ws.probe(300).write_text("{}")
    ws.provenance.unlink()
    build(ws, "provenance")
    assert ws.provenance.read_bytes() == mixed.provenance.read_bytes()
    assert ws.intoto.read_bytes() == mixed.intoto.read_bytes()


def test_a_link_keeps_an_absolute_path_out(ws, mixed, tmp_path, capsys):
    elsewhere = (ws.root / "rival.json").rename(tmp_path / "rival.json")
    (ws.root / "rival.json").symlink_to(elsewhere)
    set_params(ws, {"sweep.baselines": {"rival": "rival.json"}})
    build(ws, "provenance")
    assert not capsys.readouterr().err
    assert ws.provenance.read_bytes() == mixed.provenance.read_bytes()


def test_only_a_custom_pattern_records_the_version_of_regex(ws):
    assert "regex" not in read(ws.provenance)["software"]
    set_params(ws, {"train.pattern": r"\w+|\W"})
    build(ws)
    assert read(ws.provenance)["software"]["regex"] == metadata.version("regex")
    Draft202012Validator(schema()).validate(read(ws.provenance))


@pytest.mark.parametrize(
    "path", ["data/raw/0.txt", "data/clean/0.txt", "data/bpe.json", "log.jsonl"]
)
def test_a_file_that_changed_since_its_stage_is_not_vouched_for(ws, mixed, path):
    with open(path, "ab") as file:
        file.write(b"\n")
    with pytest.raises(GutenbpeError, match=f"{path} is not the file that"):
        build(ws, "provenance")
    assert ws.provenance.read_bytes() == mixed.provenance.read_bytes()


def test_a_large_document_is_written_as_any_report_is_but_never_held_whole(mixed, tmp_path):
    document = {"many": [read(mixed.provenance), {"title": "𝄞 “é”", "none": []}] * 100}
    path = tmp_path / "large.json"
    tracemalloc.start()
    try:
        digest = write_document(path, document)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert path.read_bytes() == json_bytes(document)
    assert digest == sha256(path) == document_sha256(document)
    assert peak < path.stat().st_size


def objects(value):
    """Every JSON object within a value."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from objects(inner)


def test_the_schema_allows_no_stray_key_anywhere(mixed):
    Draft202012Validator.check_schema(schema())
    validator = Draft202012Validator(schema())
    provenance = read(mixed.provenance)
    validator.validate(provenance)
    for holder in list(objects(provenance)):
        holder["stray"] = -1  # a mix may name any group, but not with this share
        assert not validator.is_valid(provenance), holder
        del holder["stray"]


def test_the_schema_requires_every_fact_of_a_book(mixed):
    validator, provenance = Draft202012Validator(schema()), read(mixed.provenance)
    (book,) = provenance["books"]
    validator.validate(provenance)
    for key in book:
        lacking = {name: book[name] for name in book if name != key}
        assert not validator.is_valid(provenance | {"books": [lacking]}), key


def test_the_published_schema_follows_the_params_and_the_table(mixed, cli, monkeypatch):
    def is_valid(provenance):
        return Draft202012Validator(json.loads(cli("audit", "--schema")[1])).is_valid(provenance)

    provenance = read(mixed.provenance)
    assert is_valid(provenance)
    provenance["stages"]["tally"] = provenance["stages"]["train"]
    assert not is_valid(provenance)
    monkeypatch.setattr(graph, "STAGES", {"tally": graph.Stage(), **graph.STAGES})
    assert is_valid(provenance)
    provenance["params"]["train"]["tie_break"] = "coin"
    assert not is_valid(provenance)


def parse_statement(ws):
    """Through in-toto's own classes, which refuse unknown fields."""
    message = json_format.Parse(ws.intoto.read_text("utf-8"), statement_pb2.Statement())
    Statement.copy_from_pb(message).validate()
    assert message.predicate_type == "https://slsa.dev/provenance/v1"
    predicate = json_format.ParseDict(read(ws.intoto)["predicate"], provenance_pb2.Provenance())
    for dependency in predicate.build_definition.resolved_dependencies:
        ResourceDescriptor.copy_from_pb(dependency).validate()
    return message, predicate


def test_the_statement_gives_the_same_facts(mixed):
    message, predicate = parse_statement(mixed)
    on_disk = output_hashes(mixed)
    del on_disk["reports/provenance.intoto.json"], on_disk["reports/index.html"]
    assert {subject.name: subject.digest["sha256"] for subject in message.subject} == on_disk
    definition = predicate.build_definition
    parameters = json_format.MessageToDict(definition.external_parameters)
    assert parameters == read(mixed.provenance)["params"]
    assert [dependency.name for dependency in definition.resolved_dependencies] == [
        *("ebook 0", "notes/", "log.jsonl", "rival.json")
    ]
    assert predicate.run_details.builder.id
    assert not predicate.run_details.HasField("metadata")  # where timestamps would be


def test_the_statement_gives_a_book_by_address_and_hash(holmes):
    (book,) = parse_statement(holmes)[1].build_definition.resolved_dependencies
    assert book.uri == "https://www.gutenberg.org/cache/epub/1661/pg1661.txt"
    assert book.digest["sha256"] == sha256(holmes.raw(1661))
