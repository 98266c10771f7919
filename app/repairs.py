"""The departures from a clean stream that the gateway repairs, each with a name."""

from enum import StrEnum

from adapters.errors import malformed


class Repair(StrEnum):
    MISSING_BLANK_LINE = "missing_blank_line"
    GLUED_EVENTS = "glued_events"
    DOUBLED_PREFIX = "doubled_prefix"
    UNPREFIXED_LINE = "unprefixed_line"
    RAW_NEWLINE = "raw_newline"
    BARE_JSON = "bare_json"
    UNTERMINATED_EVENT = "unterminated_event"
    NON_FINITE_NUMBER = "non_finite_number"
    SPLIT_SURROGATE_PAIR = "split_surrogate_pair"
    LONE_SURROGATE = "lone_surrogate"
    INVALID_UTF8 = "invalid_utf8"
    MISSING_FINISH_REASON = "missing_finish_reason"
    UNKNOWN_FINISH_REASON = "unknown_finish_reason"
    LEAKED_CALL = "leaked_call"
    CALL_NAME = "call_name"
    CALL_ARGUMENTS = "call_arguments"


class Repairs:
    """Counts the repairs of one reply or, if strict, refuses the first."""

    __slots__ = ("counts", "strict")

    def __init__(self, strict: bool = False) -> None:
        self.strict = strict
        self.counts: dict[str, int] = {}

    def note(self, repair: Repair) -> None:
        self.counts[repair.value] = self.counts.get(repair, 0) + 1
        if self.strict:
            raise malformed(f"the stream needs the repair {repair}, and `strict` is on")
