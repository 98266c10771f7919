"""When a vendor refuses a hint, such as `temperature`, the request is changed so that it can go again.

hints      the fields that may be changed. Each adapter's `layout` says where its protocol keeps them.
betas      Claude's betas, which may be left out too
wording    what a complaint mentions: fields, levels and advice
bounds     which of its numbers are limits
diagnosis  from a refusal to a mend
mends      a mend, and what it does to a request
"""

from adapters.mending.diagnosis import find_mend
from adapters.mending.mends import Mend, apply_mends, mended_adapter

__all__ = ["Mend", "apply_mends", "find_mend", "mended_adapter"]
