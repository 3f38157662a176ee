"""Whether the values that steer a call come from the person. Nothing here does any I/O.

A prompt, an approved call and a result each yield facts (`facts.py`). A call is vouched for when the facts
cover every value that steers it (`steering.py`, `rule.py`). A value needs a fact in its favour. So text that
sayso did not see, or that spells a value another way, can only add a question.
"""
