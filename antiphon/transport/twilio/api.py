"""A Twilio account: our requests to it, and the signatures on its requests to us."""

from collections.abc import Mapping
from typing import Any

import httpx2
from twilio.request_validator import (
    SIGNATURE_HEADER,
    SIGNATURE_SETTINGS_HEADER,
    RequestValidator,
    get_signature_algorithm,
)

from antiphon.errors import AntiphonError, first_line
from antiphon.settings.carriers import CarrierSettings

TRIAL = "This Twilio account is a trial, which cannot stream a call's audio: upgrade it"


class Refused(AntiphonError):
    def __init__(self, message: object, code: object) -> None:
        super().__init__(f"Twilio refused: {message}")
        self.code = code


class Api:
    def __init__(self, settings: CarrierSettings) -> None:
        if not (settings.twilio_token and settings.twilio_number and settings.twilio_public_url):
            raise AntiphonError("twilio_account needs twilio_token, twilio_number and twilio_public_url too")
        self.number, self._public_url = settings.twilio_number, settings.twilio_public_url.rstrip("/")
        self._token, self._signing_key = settings.twilio_token, settings.twilio_signing_key
        self._http = httpx2.AsyncClient(
            base_url=f"{settings.twilio_api_url.rstrip('/')}/2010-04-01/Accounts/{settings.twilio_account}",
            auth=(settings.twilio_account or "", self._token.get_secret_value()),
            timeout=settings.line_timeout,
        )

    def webhook(self, path: str) -> str:
        return f"{self._public_url}/twilio/{path}"

    def signed(self, path: str, form: Mapping[str, str], headers: Mapping[str, str]) -> bool:
        """Twilio signs the public URL, which a tunnel or proxy hides from us."""
        scheme = headers.get(SIGNATURE_SETTINGS_HEADER)
        secret = self._signing_key if scheme else self._token
        return secret is not None and bool(
            RequestValidator(secret.get_secret_value()).validate(
                self.webhook(path), form, headers.get(SIGNATURE_HEADER, ""), get_signature_algorithm(scheme)
            )
        )

    async def post(self, resource: str, **form: str | list[str]) -> dict[str, Any]:
        return await self._request("POST", f"{resource}.json", data=form)

    async def account(self) -> dict[str, Any]:
        return await self._request("GET", f"{str(self._http.base_url).rstrip('/')}.json")

    async def is_trial(self) -> bool:
        try:
            return (await self.account()).get("type") == "Trial"
        except AntiphonError:
            return False

    async def _request(self, method: str, url: str, **options: Any) -> dict[str, Any]:
        try:
            response = await self._http.request(method, url, **options)
            body = dict(response.json())
        except (httpx2.HTTPError, ValueError, TypeError) as error:
            raise AntiphonError(f"Twilio cannot be reached: {first_line(error)}") from error
        if response.is_error:
            raise Refused(body.get("message", response.status_code), body.get("code"))
        return body

    async def close(self) -> None:
        await self._http.aclose()
