import json
from pathlib import Path

import pytest

from sayso.base.errors import PolicyError
from sayso.policy.call import Context, ToolCall


def cases(name):
    lines = (Path(__file__).parents[1] / "data" / name).read_bytes().splitlines()
    return [json.loads(line) for line in lines]


def check(engine, call):
    context = Context(
        mode=call["mode"], interactive=call["interactive"], trust_annotations=True, folder="trusted"
    )
    return engine.check(
        ToolCall(call["server"], call["tool"], call["args"], call["annotations"], call["subagent"]), context
    )


def test_recorded_decisions_are_all_equal(load):
    count, different = 0, []
    for case in cases("gemini-decisions.jsonl"):
        engine = load(**case["policies"], defaults=False)
        for call in case["calls"]:
            count += 1
            if check(engine, call).decision != call["decision"]:
                different.append((case["id"], call))
    assert (count, different) == (1478, [])


@pytest.mark.parametrize("case", cases("gemini-departures.jsonl"), ids=lambda case: case["id"])
def test_departure(load, case):
    try:
        result = check(load(**case["policies"], defaults=False), case["call"]).decision
    except PolicyError:
        result = "load error"
    assert result == case["expected"]
