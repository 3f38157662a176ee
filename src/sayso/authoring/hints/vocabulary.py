"""What the words of programming English say about a tool. No server's or tool's name belongs here."""

from __future__ import annotations


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


READS = _set("""
    analyse analyze ask browse calculate cat check compare compute count describe detect diff discover echo
    enumerate estimate examine exists explain explore fetch find get glob grep identify inspect list locate
    look lookup ls measure peek ping preview query read recall recommend retrieve scrape search see show
    suggest summarise summarize validate view wait whoami
""")
# These open the description of a read. In a name they may write, as in return_order.
TELLS = _set("answer determine display give obtain provide return tell")
ADDS = _set("add append create duplicate fork insert mkdir")
# These replace or remove what was there.
CHANGES = _set("""
    alter cleanup clear del delete destroy discard drop edit erase evict flush kill modify move overwrite
    patch prune purge put remove rename replace reset revert revoke rm rollback set teardown terminate trash
    truncate uninstall unlink unset update upsert wipe write
""")
# These do something, and the word does not tell how much.
ACTS = _set("""
    abort accept ack acknowledge activate apply approve archive assign attach authenticate authorize backup
    ban block book build buy call cancel capture change charge checkout claim click clone close comment
    commit complete configure confirm connect consume copy deactivate decline decrement deploy dequeue
    detach disable disconnect dismiss dispatch drag drain emulate enable enqueue eval evaluate exec execute
    expire fill fix forget forward grant handle hover import increment init initialize install invite invoke
    join launch leave link lock login logout manage mark merge migrate mount mute navigate new notify pause
    pay pin play pop post press promote provision publish pull push reboot rebase reconnect record refresh
    refund register reject release reload remember reopen reorder reply rerun resize restart restore resume
    retry rotate run save scale schedule scroll sell send share shutdown sign start stash stop store submit
    subscribe suspend swap switch sync tag tap toggle transfer transition trigger turn type undo upgrade
    upload use vote
""")
WRITES = ADDS | CHANGES | ACTS
# These only read if the result comes back to the caller, and write if it is left somewhere.
COMPUTES = _set("convert decode encode extract format parse translate")
# These name a read on one server and a write on the next, so other evidence must decide.
EITHER = COMPUTES | _set("""
    aggregate crawl download export generate load make open process render resolve scan select take test
    verify watch
""")
VERBS = READS | WRITES | EITHER

# Verbs that are hardly ever the name of a thing. The others often are: a list, a commit, a run.
ONLY_VERBS = _set("""
    add append create delete describe destroy disable enable erase execute find get insert modify remove
    rename replace retrieve revoke send show terminate uninstall upsert
""")
# Things that are also verbs, but are hardly ever acted on by a tool whose name ends in a report.
THINGS = _set("""
    backup block book build call charge comment commit link merge post pull record refund release run
    schedule store tag transfer transition type
""")
CONJUNCTIONS = _set("and or then")

# A name that ends in one of these and has no verb asks for a report.
REPORTS = _set("""
    blame details diagnostics docs documentation guide health help hierarchy history info information logs
    overview statistics stats status summary tree usage
""")
# So does one that ends in one of these, if its other words are surely nouns: bump_version is no report.
PROPERTIES = _set("balance config definition log metadata price profile quote schema size structure version")
# What is resolved by looking it up. An incident or a thread is resolved by changing it.
REFERENCES = _set("address alias dns domain handle host hostname id identifier name path ref symbol uri url")

# Arguments, by their words.
PAGING = _set("cursor limit offset page since sort until")
IDENTIFIERS = _set("id ids key number uid uuid")
PAYLOADS = _set("body confirm content data force overwrite payload value values")
OVERWRITING = _set("drop force overwrite replace upsert")
SWITCHES = _set("action cmd command method mode op operation subcommand verb")
PROGRAMS = _set("cmd code command commands function javascript js script shell")
QUERY_LANGUAGES = _set("cypher gremlin graphql sparql sql")
FILES = _set("dir directory file filename filepath folder path")
OUTPUTS = _set("dest destination download dump export out output save write")

WEB = _set("crawl internet online scrape web webpage website")
