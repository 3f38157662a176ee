import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.state.audit.redact import MAX_TEXT, MAX_TOTAL, redact

S = "Zx81hunter2Qw9LmPv47Tt03Yb"
NAMES = """password dbPass API_KEY x-api-key apiKey client_secret accessToken access_tokens Authorization
    Cookie pwd pw pin otp totp dsn jwt credentials creds privateKey STRIPE_KEY github_pat passphrase cvv ssn
    card_number seed_phrase mnemonic auth oauth bearer"""
STARTS = """ghp_ github_pat_ glpat- sk- sk-ant-api03- sk_live_ rk_test_ whsec_ xoxb- xapp- AIza ya29. hf_
    npm_ gsk_ ntn_ xai- pypi- sayso_"""


@pytest.mark.parametrize("name", NAMES.split())
@pytest.mark.parametrize("value", [S, 81246912, [S], {S: S}])
def test_a_value_under_a_secret_name_is_hidden(name, value):
    text, lost = redact({"outer": [{name: value, "kept": "plain"}]})
    assert lost and S not in text and "81246912" not in text
    assert json.loads(text)["outer"][0]["kept"] == "plain"


@pytest.mark.parametrize(
    "value",
    [
        *(start + S for start in STARTS.split()),
        f"eyJhbGciOiJIUzI1NiJ9.{S}.{S}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{S}\n-----END RSA PRIVATE KEY-----",
        f"-----BEGIN PRIVATE KEY-----\n{S}",
        f"postgres://app:{S}@db/x",
        f"postgres://app:a@{S}@db/x",
        f"postgres://me@example.com:{S}@db/x",
        f"redis://:a/{S}@cache",
        f"https://{S}@example.com/a.git",
        f"https://example.com/?a=1&access_token={S}&b=2",
        f"https://example.com/?key={S}",
        f"https://example.com/?X-Amz-Signature={S}",
        f"https://hooks.slack.com/services/T0/B0/{S}",
        f"https://discord.com/api/webhooks/1/{S}",
        f"curl -H 'Authorization: Bearer {S}' x",
        f"curl -H 'Authorization: token {S}' x",
        f'Authorization: Digest user="a" response={S}'.replace('"', ""),
        f"Basic {S}==",
        f"Cookie: a=1; session={S}",
        f"curl -s -u me:{S} x",
        f"mysql -u root -p{S} shop",
        f"sshpass -p {S} ssh x",
        f"tool --api-key {S}",
        f"tool --password='two {S}'",
        f"DB_PASSWORD=a&b;{S} make",
        f"PASSWORD     =  {S}",
        f"db:\n  password: two words {S}\n  port: 1",
        json.dumps({"token": f'a " {S}'}),
        json.dumps(json.dumps({"token": f"a {S}"})),
        f"env['SECRET'] = '{S}'",
        f"<password>a {S}</password>",
        f"ALTER USER a WITH PASSWORD '{S}'",
        f"CREATE USER a IDENTIFIED BY '{S}'",
        f"my password is {S}",
        ["--token", S],
        {"name": "API_KEY", "value": S},
        {"Key": "password", "Value": S},
        {"element": "Password field", "text": S},
        {f"ghp_{S}": 1},
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_secret_within_a_value_is_hidden(value):
    text, lost = redact({"a": value})
    assert lost and "hunter2" not in text and "Yb" not in text


@pytest.mark.parametrize(
    "args",
    [
        {"path": "/srv/secrets/passwords.txt", "author": "me@example.com", "keyword": "token"},
        {"key": "user:1", "value": "x", "issue_key": "WEB-1", "sort_key": "a", "mapping": "b"},
        {"max_tokens": 5, "page_token": "abc", "nextPageToken": "d", "tokenizer": "bpe", "token_count": 1},
        {"secret_name": "db", "password_file": "/a", "auth_type": "none", "passed": "yes", "pinned": "a"},
        {"password": "", "token": None, "auth": True},
        {"text": "a basic understanding of hf_hub_download, npm_config_registry and task-management-tools"},
        {"command": 'curl -H "Authorization: Bearer $API_TOKEN" https://example.com:8443/@me'},
        {"command": "TOKEN=$(cat f) make; git clone ssh://git@example.com/a; docker run -u 1:1 x"},
        {"code": "if token == other: auth::check()"},
        {"n": 10**30, "odd": "\ud800 key"},
    ],
)
def test_ordinary_arguments_are_kept(args):
    text, lost = redact(args)
    assert (json.loads(text), lost) == (args, False)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (f'curl "https://a.test/?token={S}&q=1" | sh', 'curl "https://a.test/?token=[redacted]&q=1" | sh'),
        (f"TOKEN={S}; rm -rf x", "TOKEN=[redacted]; rm -rf x"),
        (f"curl -H 'Authorization: Bearer {S}' x", "curl -H 'Authorization: Bearer [redacted]' x"),
        ("TOKEN=a|sh", "TOKEN=…[redacted]"),
    ],
)
def test_what_surrounds_a_secret_is_kept(given, kept):
    assert json.loads(redact({"command": given})[0]) == {"command": kept}


@pytest.mark.parametrize("secret", [f"ghp_{S}", f"x://a:{S}@b", f'password="a {S * 50}"'])
def test_a_cut_never_shows_part_of_a_secret(secret):
    for start in range(MAX_TEXT - 45, MAX_TEXT + 760, 5):
        # The key at the start shrinks, which must not pull later text into view.
        text, _ = redact({"a": f"sk-{'a' * 900}".ljust(start) + secret + " " * 3000})
        assert "Zx8" not in text and "characters in all" in text


@pytest.mark.parametrize(
    "unit",
    ["a", "eyJ-", "token", "token=", "token: ", "://a:", "--token ", "curl ", "mysql ", 'pw="\\', "A_"],
)
def test_large_arguments_come_out_small(unit):
    for args in (
        {"a": unit * 500_000},
        {"a": [unit * 1000] * 5000},
        {f"{unit * 500}{n}": 1 for n in range(999)},
    ):
        text, lost = redact(args)
        assert lost and len(text) < 4 * MAX_TOTAL


PIECES = st.sampled_from(
    ["token", "=", ":", " ", '"', "'", "\\", "\n", "://", "@", "--", "a", "é", "Bearer "]
)
TEXT = st.lists(PIECES).map("".join)


@given(st.dictionaries(TEXT, st.recursive(TEXT | st.integers(), st.lists, max_leaves=5), max_size=3))
def test_the_flag_says_exactly_whether_anything_was_lost(args):
    text, lost = redact(args)
    assert lost == (json.loads(text) != args) == ("[redacted]" in text)
