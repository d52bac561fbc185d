"""Where a call may go. What comes out of here is safe to put in a SIP header or in TwiML."""

import os
import re
import secrets
from contextlib import suppress
from fnmatch import fnmatchcase

import phonenumbers
from phonenumbers import NumberParseException, PhoneNumber, PhoneNumberFormat, ValidationResult

from antiphon.errors import AntiphonError
from antiphon.settings import Settings
from antiphon.transport.sip.address import URI

EMERGENCY_EVERYWHERE = {"112", "911", "999", "000"}
# What an exchange strips before it routes a number: a service code, an outside line, a long-distance 1.
PREFIXES = ("", r"\*\d\d", r"(\*\d\d)?[09]", r"(\*\d\d)?9?1(?=911)")


class Forbidden(AntiphonError):
    """A well-formed destination that may not be called."""


def destination(text: str, settings: Settings, *, by_hand: bool = False, is_owners: bool = False) -> str:
    """An E.164 number or a sip: URI. One given `by_hand` needs no leave unless there is an allow-list."""
    region, text = settings.region.upper(), text.strip()
    if region not in phonenumbers.SUPPORTED_REGIONS:
        raise AntiphonError(f"The setting region={region!r} is not a country code such as US or GB")
    uri = URI.fullmatch(text)
    if _is_emergency((uri["user"] or uri["host"]) if uri else text, region):
        raise Forbidden(f"{text!r} is an emergency number, which Antiphon never calls")
    if uri:
        scheme, _, rest = text.partition(":")
        target, names = f"{scheme.lower()}:{rest}", [text[: uri.end("host")], text[: uri.end("place")]]
    else:
        target = _e164(text, region)
        names = [target]
    patterns = [_pattern(pattern, region) for pattern in settings.allowed_destinations]
    allowed = any(fnmatchcase(name.lower(), pattern) for name in names for pattern in patterns)
    if not (allowed or is_owners) and (patterns or not by_hand):
        raise Forbidden(f"{target} is not among the allowed_destinations")
    return target


def terminal_key(settings: Settings) -> str:
    """Shows a server that a number was typed on its own machine, by someone who can read its files."""
    file = settings.data_dir.expanduser() / "terminal.key"
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (
            suppress(FileExistsError),
            os.fdopen(os.open(file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "w") as new,
        ):
            new.write(secrets.token_hex(16))
        return file.read_text().strip()
    except OSError:
        return ""


def _parse(text: str, region: str) -> PhoneNumber | None:
    with suppress(NumberParseException):
        return phonenumbers.parse(text, region)
    return None


def _e164(text: str, region: str) -> str:
    if text.lower().startswith("sip") or "@" in text:
        raise AntiphonError(f"{text!r} is not a SIP address of the form sip:user@host[:port][;transport=tls]")
    number = _parse(text, region) if text.isprintable() else None
    if not number or phonenumbers.is_possible_number_with_reason(number) != ValidationResult.IS_POSSIBLE:
        raise AntiphonError(f"{text!r} is not a whole telephone number (the region is {region})")
    if number.extension:
        raise AntiphonError(f"{text!r} has an extension: dial the number, and name the extension in the goal")
    return phonenumbers.format_number(number, PhoneNumberFormat.E164)


def _pattern(pattern: str, region: str) -> str:
    if not pattern.lower().startswith("sip"):
        pattern = re.sub(r"[\s().-]", "", pattern) if "*" in pattern else _e164(pattern, region)
    return pattern.lower().partition(";")[0].replace("[", "[[]")  # an IPv6 address is not a set


def _is_emergency(text: str, region: str) -> bool:
    dialled = re.sub(r"[\s().#-]", "", text.lower())
    if dialled == "sos":
        return True
    if dialled.lstrip("+*").isdigit():
        for digits in (re.sub(f"^{prefix}", "", dialled.lstrip("+")) for prefix in PREFIXES):
            if digits in EMERGENCY_EVERYWHERE or phonenumbers.is_emergency_number(digits, region):
                return True
    if not (number := _parse(text, region)):
        return False
    # As it would be dialled at home, where an exchange connects as soon as it has the emergency digits.
    home = phonenumbers.region_code_for_country_code(number.country_code or 0)
    return phonenumbers.connects_to_emergency_number(
        phonenumbers.format_number(number, PhoneNumberFormat.NATIONAL), home
    )
