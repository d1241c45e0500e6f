"""What annotating writes, byte for byte."""

import gzip
import io

import pandas as pd
import pytest
from lxml import etree
from support import FIXTURES, document, model, segmentation

import pmmlfi
from pmmlfi.document.stated import Annotation, Measure, Provenance

PLAIN = document(model())


def annotated(content, importances, segment="/"):
    file = pmmlfi.read(content)
    file.annotate(importances, segment)
    return file.to_bytes()


def test_the_table_and_attributes_follow_the_files_indentation():
    expected = """\
  <MiningSchema>
    <Extension name="X-FeatureImportances">
      <InlineTable xmlns:data="http://jpmml.org/jpmml-model/InlineTable">
        <Extension name="numberOfImportances" value="2"/>
        <Extension name="numberOfNonZeroImportances" value="1"/>
        <Extension name="sumOfImportances" value="0.75"/>
        <Extension name="minImportance" value="0.75"/>
        <Extension name="maxImportance" value="0.75"/>
        <row>
          <data:name>a</data:name>
          <data:importance>0.75</data:importance>
        </row>
        <row>
          <data:name>b</data:name>
          <data:importance>0.0</data:importance>
        </row>
      </InlineTable>
    </Extension>
    <MiningField name="y" usageType="predicted"/>
    <MiningField name="a" importance="0.75"/>
    <MiningField name="b"/>
  </MiningSchema>
"""
    assert expected.encode() in annotated(PLAIN, {"a": 0.75, "b": 0})


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>'


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda text: text.encode("utf-8-sig"), id="BOM"),
        pytest.param(lambda text: (declared("UTF-16") + text).encode("utf-16"), id="UTF-16"),
        pytest.param(lambda text: ("\ufeff" + text).encode("utf-16-be"), id="UTF-16BE"),
        pytest.param(lambda text: (declared("windows-1252") + text).encode("cp1252"), id="Windows-1252"),
        pytest.param(lambda text: text.replace("\n", "\r\n").encode(), id="CRLF"),
        pytest.param(lambda text: text.replace("  ", "\t").encode(), id="tabs"),
        pytest.param(lambda text: text.replace("  ", "").replace("\n", "").encode(), id="one line"),
        pytest.param(lambda text: ('<!DOCTYPE PMML SYSTEM "absent.dtd">' + text).encode(), id="DOCTYPE"),
    ],
)
def test_the_way_a_file_is_saved_survives(saved):
    plain, values = document(model(inputs=["é€", "b"]), ["é€", "b", "y"]), {"é€": 0.5, "b": 0.25}
    assert annotated(saved(plain.decode()), values) == saved(annotated(plain, values).decode())


def test_a_name_outside_the_encoding_is_written_as_a_reference():
    content = declared("ISO-8859-1").encode() + PLAIN
    assert pmmlfi.read(annotated(content, {"a": 1, "年": 0})).model.stated_features() == [("a", 1), ("年", 0)]


def test_comments_and_vendor_markup_in_the_schema_survive():
    kept = b"<!-- <MiningField name='a'/> --><Extension name='v'><MiningField name='a'/></Extension>"
    field = b"<MiningField x-note='importance=\"1\" >' name = 'a'%s ><Extension/></MiningField>"
    content = PLAIN.replace(b"<MiningSchema>", b"<MiningSchema>" + kept)
    written = annotated(content.replace(b'<MiningField name="a"/>', field % b""), {"a": 2})
    assert kept in written
    assert field % b" importance='2.0'" in written


def test_a_prefixed_document_gets_prefixed_markup():
    root = etree.fromstring(
        PLAIN.replace(b"<", b"<p:").replace(b"<p:/", b"</p:").replace(b"xmlns", b"xmlns:p")
    )
    written = etree.fromstring(annotated(etree.tostring(root), {"a": 1}))
    assert {each.prefix for each in written.iter()} == {"p", "data"}


def test_annotating_replaces_attributes_table_and_provenance_together():
    file = pmmlfi.read(PLAIN.replace(b'name="y" usage', b'name="y" importance="1" usage'))
    record = Provenance("permutation", {"level": "field"}, [Measure("a", 3.0, 0.5)])
    file.replace_importances({file.model: Annotation({"a": 1.0}, [("a", 1.0)], record)})
    again = pmmlfi.read(file.to_bytes())
    assert (again.model.provenance, again.validate()) == (record, [])
    assert file.to_bytes().count(b"xmlns=") == 1  # JPMML refuses any default namespace but PMML's
    assert annotated(file.to_bytes(), {"b": 1}) == annotated(PLAIN, {"b": 1})


def test_one_segment_changes_alone():
    members = [model(inputs={"a": 1}), model(), model(inputs={"b": 1})]
    content = document(model("MiningModel", segmentation(*members)))
    written = annotated(content, {"b": 3}, "/2")
    assert pmmlfi.read(written).query("b").importance.tolist() == [0, 3, 1]
    assert written.count(b"X-FeatureImportances") == 1


def test_a_failure_in_one_segment_changes_none():
    file = pmmlfi.read(content := document(model("MiningModel", segmentation(model()))))
    with pytest.raises(pmmlfi.PmmlfiError, match="XML cannot store"):
        file.annotate(pd.DataFrame({"segment": ["/", "/1"], "name": ["a", "\x01"], "importance": [1, 0]}))
    assert file.to_bytes() == content


def test_the_extremes_are_left_out_when_all_values_are_zero():
    file = pmmlfi.read(annotated(PLAIN, {"a": 0, "b": 0}))
    assert file.xpath("//InlineTable/Extension/@value") == ["2", "0", "0.0"]
    assert file.model.stated_fields() == {"a": 0, "b": 0}


@pytest.mark.parametrize(("version", "text"), [("4.2", "0.00000015"), ("4.3", "1.5e-07")])
def test_an_exponent_is_written_only_where_the_schema_allows_one(version, text):
    file = pmmlfi.read(annotated(document(model(), version=version), {"a": 1.5e-7}))
    assert (file.xpath("//@importance"), file.validate()) == ([text], [])


def test_a_path_bytes_a_stream_and_gzip_read_alike(write):
    content = (FIXTURES / "tree.pmml").read_bytes()
    sources = [FIXTURES / "tree.pmml", content, io.BytesIO(content), write("m.pmml", gzip.compress(content))]
    assert [pmmlfi.read(source).to_bytes() for source in sources] == [content] * 4


def test_gzip_follows_the_name_and_is_kept_in_place(write, tmp_path):
    file = pmmlfi.read(packed := write("packed.pmml", gzip.compress(PLAIN)))
    file.annotate({"a": 1})
    for path in (packed, tmp_path / "out.pmml.gz"):
        file.write(path)
        assert gzip.decompress(path.read_bytes()) == file.to_bytes()
    file.write(tmp_path / "out.pmml")
    assert (tmp_path / "out.pmml").read_bytes() == file.to_bytes()


def test_one_of_several_top_level_models_is_picked_by_position_or_name():
    content = document(model(inputs={"a": 1}, modelName="first") + model(inputs={"b": 2}, modelName="second"))
    picked = [pmmlfi.read(content, choice).model.stated_fields() for choice in (None, 2, "second")]
    assert picked == [{"a": 1}, {"b": 2}, {"b": 2}]
    with pytest.raises(pmmlfi.PmmlfiError, match=r"no model 'third'.*'second'"):
        pmmlfi.read(content, "third")
