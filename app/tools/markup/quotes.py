"""Follows Markdown far enough to tell whether the text has come to a place inside code."""

import re

_TOKENS = re.compile(r"`+|~+|\n|[^`~\n]+")
_LONGEST_RUN = 64  # Longer runs of backticks count as this long.


class Quotes:
    def __init__(self) -> None:
        self.span = ""  # The run of backticks that opened a code span, unless it was stray.
        self._fence = ""  # The run that opened the code fence that the text is in.
        self._span_is_empty = False
        self._span_quotes_markup = False  # It begins as a marker does.
        self._span_may_be_fence = False
        self._span_began_line = False
        self._line_is_blank = True
        self._margin = 0  # How far the line is indented. A tab or a `>` counts as four spaces.
        self._fence_margin = 0  # A run that is indented further is part of the code, and does not close it.
        self._line_closes_fence = False
        self._last_run = ""  # The backticks or tildes that end the text so far. More may follow.

    @property
    def is_amid_words(self) -> bool:
        """Then text with no backtick, tilde or line break changes nothing, and need not be added."""
        span_is_undecided = self.span and (self._span_is_empty or self._span_may_be_fence)
        return not (self._last_run or self._line_is_blank or self._line_closes_fence or span_is_undecided)

    def add(self, text: str) -> None:
        text = self._last_run + text
        before_run = text.rstrip(text[-1]) if text.endswith(("`", "~")) else text
        self._last_run = text[len(before_run) :][:_LONGEST_RUN]
        self._read(before_run)

    def quotes_marker(self) -> bool:
        """Whether a marker that comes next is surely inside code. If not, `span` may still be open."""
        self._read(self._last_run)
        self._last_run = ""
        is_for_markup = self._span_is_empty or self._span_quotes_markup
        return bool(self._fence or len(self.span) >= 3 or (self.span and is_for_markup))

    def forget_span(self) -> None:
        self.span = ""

    def _read(self, text: str) -> None:
        if not (self.span or "`" in text or "~" in text):  # Only the first line and the last can matter.
            text = text[: text.find("\n") + 1] + text[text.rfind("\n") + 1 :]
        for token in _TOKENS.findall(text):
            if token == "\n":
                self._end_line()
            elif token[0] in "`~":
                self._take_run(token[:_LONGEST_RUN])
            else:
                self._take_words(token)

    def _take_run(self, run: str) -> None:
        if self._fence:
            is_in_place = self._line_is_blank and self._margin <= self._fence_margin
            self._line_closes_fence = is_in_place and run.startswith(self._fence)
        elif self.span:
            self.span, self._span_is_empty = "" if run == self.span else self.span, False
        elif run[0] == "`" or (self._line_is_blank and len(run) >= 3):
            self.span, self._span_is_empty, self._span_may_be_fence = run, True, len(run) >= 3
            self._span_began_line, self._span_quotes_markup = self._line_is_blank, False
            self._fence_margin = self._margin + (3 if self._line_is_blank else 8)  # Or it is in a list item.
        self._line_is_blank = False

    def _take_words(self, words: str) -> None:
        # Models also open a fence after other text, and then at most the name of a language follows it.
        if " " in words and not self._span_began_line:
            self._span_may_be_fence = False
        visible = words.lstrip(" \t\r>")
        if self._line_is_blank:
            margin = words[: len(words) - len(visible)]
            self._margin += len(margin) + 3 * (margin.count("\t") + margin.count(">"))
        if visible:
            self._span_quotes_markup |= self._span_is_empty and visible[0] in "<[]"
            self._line_is_blank = self._line_closes_fence = self._span_is_empty = False

    def _end_line(self) -> None:
        """A span ends with its line, so that a stray backtick cannot hide a call. One of markup may go on."""
        if self._line_closes_fence:
            self._fence = ""
        elif self.span and self._span_may_be_fence:
            self._fence, self.span = self.span, ""
        elif self._line_is_blank or not self._span_quotes_markup:
            self.span = ""
        self._line_is_blank, self._line_closes_fence, self._margin = True, False, 0


def ends_in_code(text: str) -> bool:
    quotes = Quotes()
    quotes.add(text)
    return quotes.quotes_marker()
