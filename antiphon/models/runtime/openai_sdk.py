"""OpenAI's SDK, pointed at OpenAI or at any server that copies its routes."""

import openai

from antiphon.models.runtime.endpoint import OPENAI
from antiphon.models.runtime.sdk import SdkModel


class OpenAIModel(SdkModel[openai.AsyncOpenAI]):
    sdk_error = openai.OpenAIError

    def _connect(self) -> openai.AsyncOpenAI:
        url, key, http = self._endpoint.url, self._endpoint.bearer, self._endpoint.connect()
        client = openai.AsyncOpenAI(
            base_url=url, api_key=key, http_client=http, timeout=http.timeout, max_retries=0
        )
        if self._endpoint.provider is not OPENAI or not OPENAI.owns(url):
            # The SDK has read these from the environment, and has no option against it.
            client.organization = client.project = client.admin_api_key = None
            client._custom_headers = {}
        return client
