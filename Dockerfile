FROM python:3.12-slim AS build
COPY pyproject.toml README.md LICENSE /source/
COPY openclaw_store /source/openclaw_store
COPY migrations /source/migrations
COPY service /source/service
RUN python -m venv /opt/openclaw-store \
    && /opt/openclaw-store/bin/pip install --no-cache-dir "/source[discord,slack,msteams]"

FROM python:3.12-slim
RUN useradd --uid 10001 --home-dir /data --create-home claw
COPY --from=build /opt/openclaw-store /opt/openclaw-store
ENV PATH=/opt/openclaw-store/bin:$PATH HOME=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8789
# It asks /healthz, on whichever port the config names.
HEALTHCHECK --start-period=30s CMD ["openclaw-store", "health"]
# With no shell in between, SIGTERM reaches the gateway.
ENTRYPOINT ["openclaw-store"]
CMD ["serve", "--bind", "lan"]
