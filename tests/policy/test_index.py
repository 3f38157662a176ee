"""The index may offer too many rules, and never too few."""

from itertools import product

from sayso.policy.index import RuleIndex
from sayso.policy.match import NO
from sayso.policy.names import Names
from sayso.policy.rule import PolicyRule

STARTS = ["", "*", "mcp_", "mcp_*_", "mcp_s_", "s__", "*__", "mcp__s__", "mcp__*__", "x"]
ENDS = ["*", "a.b", "a_b", "a b", "a*", "*b", "?.b", "shown"]


def test_every_rule_whose_names_fit_is_a_candidate():
    rules = [
        PolicyRule(decision="deny", tool_name=start + end, **({"mcp_name": server} if server else {}))
        for server, start, end in product([None, "s", "s*", "*"], STARTS, ENDS)
    ]
    index = RuleIndex(rules)
    for server, tool, shown in product([None, "s", "s2"], ["a.b", "a b", "a_b"], [None, "shown"]):
        names = Names(server, tool, shown)
        fitting = {
            id(rule) for rule in rules if names.match(rule.conditions.servers, rule.conditions.tools) != NO
        }
        assert fitting and fitting <= set(map(id, index.candidates(names)))
