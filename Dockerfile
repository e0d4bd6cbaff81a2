FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/relayport UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy
WORKDIR /source
# Dependencies first, so that a change of code does not install them again.
COPY pyproject.toml uv.lock README.md ./
RUN uv sync --frozen --no-dev --extra server --extra tracing --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --extra server --extra tracing --no-editable

FROM python:3.11-slim
RUN useradd --system --create-home relayport
COPY --from=build /opt/relayport /opt/relayport
ENV PATH=/opt/relayport/bin:$PATH PYTHONUNBUFFERED=1
USER relayport
# Modules in this folder can be named in RELAYPORT_TOOLSETS and RELAYPORT_APPS.
WORKDIR /home/relayport
EXPOSE 8787
CMD ["relayport", "serve", "--host", "0.0.0.0"]
