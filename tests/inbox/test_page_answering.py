"""Answering on the page, in Chromium and Firefox."""

import pytest
from support.relay import Relay
from support.wire import ERAS, FORMS, accept, ran, text_of

from sayso.gate.answers import answer_question
from sayso.state.audit.chain import entries


def test_similar_leads_with_its_sentence_takes_limits_and_can_be_undone(agent, web, page):
    page.open(web.link)
    page.expect("main", "Nothing is waiting")
    assert page.driver.current_url == web.url
    call, other = agent.ask_to_write("a.txt", "a\n"), agent.ask_to_run("npm test")
    page.expect(".scope", "Edits in this project", "Until you revoke it")
    assert page.texts(".card .primary") == ["Allow similar s"] and page.driver.title == "(2) sayso inbox"

    page.fill("Use limit", "3")
    page.press("y")  # the key for Allow once, in a field
    page.expect(".answers", "'3y' is not a number of calls", "the keys for answers are off")
    page.press("ESCAPE")
    page.press("s")
    page.expect("#toast", "not a number of calls")
    page.fill("Use limit", "3")
    page.fill("Time limit", "1h 25 min")
    page.select(other.id)
    assert page.value("Use limit") == ""
    page.select(call.id)
    assert (page.value("Time limit"), page.value("Use limit")) == ("1h 25 min", "3")

    page.find('[data-answer="similar"]')
    page.press("S")  # with Caps Lock
    page.expect("#receipt", "a.txt", "Edits in this project", "For 1 hour 25 minutes, for 3 calls", "It ran.")
    (grant,) = agent.store.grants.live()
    assert (call.result(20), grant.uses_left, round(grant.expires - grant.created)) == ("allowed", 2, 5100)
    page.click("Undo the grant")
    page.expect("#receipt", "Revoked: Edits in this project")
    assert agent.ask_to_write("b.txt", "b\n").id


def test_a_second_click_on_deny_denies_and_a_wide_grant_takes_a_second_step(agent, web, page):
    first = agent.ask("write", {f"note{number}": "x\n" * 5 for number in range(20)})
    second, third = agent.ask("remove"), agent.ask("search")
    page.open(web.link)
    page.ready(first.id)
    spot = page.centre('[data-answer="deny"]')
    page.click_at(spot)
    page.ready(second.id)
    page.click_at(spot)
    assert first.result(20) == second.result(20) == "denied"

    page.ready(third.id)
    page.press("w")
    page.expect(".wider", "Every tool on files, in every project. Until you revoke it.")
    page.press("ENTER")
    page.click_at(page.centre(".wider .primary"))
    assert agent.waiting() == {third.id} and agent.store.grants.live() == []
    page.click("The whole server", ".choice strong")
    page.click("Allow and grant")
    page.expect("#receipt", "Every tool on files, in every project. Until you revoke it.", "Undo the grant")
    assert [(row.answer, row.channel) for row in entries(agent.store.audit.log())][-1] == (
        "always_server",
        "web",
    )


def test_a_grant_says_beforehand_which_waiting_calls_it_also_runs(agent, web, page):
    harmless = agent.ask("remove", {"command": "ls"})
    page.open(web.link)
    page.click("Wider")
    page.fill("Use limit", "3")
    page.expect(".wider", "every command", "For 3 calls")
    dangerous = agent.ask("remove", {"command": "rm -rf build"})
    page.expect(".wider .also", "Also runs 1 waiting call", "rm -rf build")
    page.fill("Use limit", "1")
    page.expect(".wider", "For 1 call")
    assert page.texts(".wider .also") == []
    page.fill("Use limit", "3")
    page.click("This tool, for this session", ".choice strong")
    page.expect(".wider .also", "rm -rf build")
    page.click("Allow and grant")
    assert harmless.result(20) == dangerous.result(20) == "allowed"
    page.expect("#receipt", "1 waiting call")


def test_an_answer_never_reaches_the_next_question(agent, web, page):
    first, second, third = (agent.ask("write", {"path": name}) for name in "abc")
    page.open(web.link)
    page.ready(first.id)
    spot = page.centre('[data-answer="once"]')
    # A double click, a word that was meant for another window, and a press that began too early.
    page.actions().double_click(page.find('[data-answer="once"]')).perform()
    page.ready(second.id)
    page.actions().send_keys("yes").click_and_hold().perform()
    page.ready(second.id)
    page.actions().release().perform()
    page.ready(second.id)
    held = {"key": "y", "repeat": True, "bubbles": True}
    page.script("document.body.dispatchEvent(new KeyboardEvent('keydown', arguments[0]))", held)
    page.ready(second.id)

    # Arrivals move nothing. One that is settled elsewhere keeps its place until the person moves on.
    agent.ask("remove")
    page.until(lambda: len(page.texts("#queue li")) == 3)
    assert page.centre('[data-answer="once"]') == spot
    answer_question(agent.store, second.id, "deny", "someone", "cli")
    page.expect(".ending", "Denied by someone on the command line")
    page.press("y")
    page.press("ENTER")
    page.ready(third.id)
    page.press("n")
    assert [call.result(20) for call in (first, second, third)] == ["allowed", "denied", "denied"]


def test_among_fifteen_rows_name_their_files_and_the_selection_moves_on(agent, web, page):
    folder = "/srv/a-long-folder-name/and-another-one-below-it/with-a-third/src"
    calls = [agent.ask("write", {"path": f"{folder}/file{number}.py", "mode": 1}) for number in range(15)]
    page.resize(960, 560)
    page.open(web.link)
    page.ready(calls[0].id)
    assert all(f"file{number}.py" in row for number, row in enumerate(page.texts("#queue li")))
    for call in (calls[14], calls[13], calls[12]):
        page.press("k")
        page.on_show(call.id)
    assert page.in_view("#queue [aria-current]")
    page.click("Deny")
    page.on_show(calls[13].id)
    assert page.in_view("#queue [aria-current]")


def test_a_call_that_stopped_waiting_or_was_killed_is_marked_and_not_said_to_have_run(
    agent, owner, web, page
):
    server = owner.mock()
    impatient, doomed = owner.run(server, "--wait", "0"), owner.run(server)
    assert not ran(impatient.call("write", {"path": "late"}))
    (late,) = agent.waiting()
    doomed.start_call("write", {"path": "killed"})
    (killed,) = page.until(lambda: agent.waiting() - {late})
    page.open(web.link)
    page.on_show(killed)
    assert ["stopped waiting" in row for row in page.texts("#queue li")] == [False, True]
    assert "min left" in page.text(".clock") and page.texts(".stopped") == []

    doomed.process.kill()
    doomed.process.wait()
    page.expect(".card > :first-child", "The call has stopped waiting")
    assert "min left" not in page.text(".clock")
    page.click("Allow once")
    page.expect("#receipt", "Allowed once.", "It has not run", "Ask the agent to try again")
    page.ready(late)
    page.press("m")
    page.press("Use the archive")
    page.press("ENTER")
    page.expect("#receipt", "Denied, with the message “Use the archive”", "It did not run")
    assert "Use the archive" in text_of(impatient.call("write", {"path": "late"})) and server.calls() == []


def test_a_lost_reply_or_request_is_told_as_it_was(agent, web, page):
    call = agent.ask_to_write("a.txt", "a\n")
    with Relay(web.url) as relay:
        page.open(web.link.replace(web.url, relay.url))
        relay.loses = "requests"
        page.click("Allow similar")
        page.expect("#receipt", "Not answered", "still open")
        relay.loses = "replies"
        page.click("Allow similar")
        assert call.result(20) == "allowed"
        page.expect("#receipt", "Granted: Edits in this project", "It ran.", "Undo the grant")
        assert "Not answered" not in page.text("#receipt")


def test_a_stopped_inbox_says_so_until_it_is_back(agent, web, page):
    page.open(web.link)
    page.expect("main", "Nothing is waiting")
    web.terminate()
    web.wait()
    page.expect("#outage", "Questions may be waiting", "sayso inbox --web")
    assert "Nothing is waiting" not in page.text("main")


@pytest.mark.parametrize("era", ERAS)
def test_a_clients_form_races_the_page_and_the_first_answer_wins(agent, owner, web, page, era):
    server = owner.mock()
    client = owner.run(server, era=era, capabilities=FORMS)
    page.open(web.link)

    _, reply = client.asked(client.start_call("write", {"path": "form first"}))
    page.expect(".card", "form first")
    assert ran(client.result(reply(accept("once"))))
    page.expect(".ending", "Allowed once by test-client in the client's form", "It ran.")
    page.click("Clear")

    _, reply = client.asked(client.start_call("write", {"path": "page first"}))
    page.expect(".card", "page first")
    page.click("Deny")
    page.expect("#receipt", "Denied.")
    assert not ran(client.result(reply(accept("always_server"))))
    page.expect("#receipt", "not run.")
    assert server.calls() == ["write"] and agent.store.grants.live() == []
