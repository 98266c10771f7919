"""Another vendor's reasoning state, in the history of a client that knows only Gemini's parts.

The state is packed in a call's id, as `packed_ids` says. Some clients drop the ids and keep the signatures,
so the call's `thoughtSignature` holds that id too:

    base64 of "ssegate1:" and the id

Users store these signatures in their histories.
"""

import base64

# Nine bytes are twelve characters of base64, and these are the same in both of its alphabets.
LABEL = b"ssegate1:"
ENCODED_LABEL = base64.b64encode(LABEL).decode()


def signature_for(call_id: str) -> str:
    return base64.b64encode(LABEL + call_id.encode()).decode()


def is_foreign(signature: object) -> bool:
    """Any other signature is Google's."""
    return isinstance(signature, str) and signature.startswith(ENCODED_LABEL)


def id_in(signature: object) -> str | None:
    if not is_foreign(signature):
        return None
    try:
        return base64.urlsafe_b64decode(f"{signature}==")[len(LABEL) :].decode()  # It reads both alphabets.
    except ValueError:
        return None
