"""docs/errors.md lists exactly the codes that exist, and spells each as every client does."""

import re

import pytest

from pages import ROOT, table

PAGE = (ROOT / "docs/errors.md").read_text()


def found_in(path, pattern):
    return re.findall(pattern, (ROOT / path).read_text(), re.MULTILINE)


def upper_snake(camel):
    return re.sub(r"(?<!^)(?=[A-Z])", "_", camel).upper()


# Each leaves out number 0, which is no failure.
CONTRACT = found_in("proto/baton/v1/baton.proto", r"^ +ERROR_CODE_(\w+) = [1-9]")
CPP = {upper_snake(name): f"k{name}"
       for name in found_in("base/include/baton/status.h", r"^ +k(\w+) = [1-9]")}
PYTHON = {code: name for name, code in found_in(
    "client/python/src/baton/errors.py", r'^class (\w+)\(.*\n(?: .*\n|\n)*?    code = "(\w+)"')}


def grpc_statuses():
    statuses = {}
    for cases, status in found_in("proto/grpc_status.cc",
                                  r"((?:^ +case Code::k\w+:\n)+) +(?:return grpc::(\w+)|break);"):
        for name in re.findall(r"::k(\w+)", cases):
            statuses[upper_snake(name)] = status or "UNKNOWN"
    return statuses


@pytest.mark.parametrize("codes", [CONTRACT, CPP, PYTHON], ids=["contract", "C++", "Python"])
def test_the_table_lists_exactly_the_codes_that_exist(codes):
    assert sorted(row[0] for row in table(PAGE, "The codes")) == sorted(codes)


def test_each_code_has_a_meaning_an_outcome_and_advice():
    for row in table(PAGE, "The codes"):
        assert len(row) == 4 and all(row), row


def test_each_code_is_spelled_as_in_the_sources():
    statuses = grpc_statuses()
    assert sorted(table(PAGE, "Names in each client")) == sorted(
        [code, CPP[code], PYTHON[code], statuses[code]] for code in CONTRACT)
