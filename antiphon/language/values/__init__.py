"""Values that are dictated: phone numbers, codes, addresses and spelt names."""

from typing import Literal

# How one is written. A "number" has come unasked, and may be an amount, which is not taken digit by digit.
# An "explained" one has a word for each letter.
Style = Literal["", "number", "digits", "letters", "mixed", "email", "explained"]
