"""Finds tool calls that a model wrote as text, in its family's markup, because its server did not parse them.

`families` is the table of what is known. Each grammar is a generator that reads from a `Cursor`, and waits
when the text runs out, so each character is read about once and it never matters where the text was cut.
`Finder` runs the grammars over a stream of text, and holds back only what may be a call.
"""
