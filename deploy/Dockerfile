# From the repository's root: docker build -f deploy/Dockerfile -t antiphon .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY antiphon antiphon
# There is no lock file: pyproject.toml pins every version by date.
ENV UV_PROJECT_ENVIRONMENT=/opt/antiphon UV_PYTHON_DOWNLOADS=never
RUN uv sync --no-dev --no-editable --compile-bytecode --extra postgres --extra sip --extra twilio

FROM python:3.11-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 antiphon
COPY --from=build /opt/antiphon /opt/antiphon
USER 10001
WORKDIR /home/antiphon
ENV PATH=/opt/antiphon/bin:$PATH PYTHONUNBUFFERED=1 ANTIPHON_HOST=0.0.0.0
EXPOSE 8000
ENTRYPOINT ["antiphon"]
CMD ["serve"]
