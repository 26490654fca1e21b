# From the repository's root: docker build --file deploy/docker/Dockerfile --tag toprecs-stream .
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /source
COPY README.md constraints.txt pyproject.toml ./
COPY toprecs_stream toprecs_stream
COPY daemon daemon
RUN python -m venv /opt/toprecs \
    && /opt/toprecs/bin/pip install --no-cache-dir --constraint constraints.txt .
# Numba files a kernel under its source's path, so compile the installed copy and not /source.
WORKDIR /
RUN NUMBA_CACHE_DIR=/opt/toprecs/kernels /opt/toprecs/bin/python -c \
    "from toprecs_stream import Recommender; Recommender().warm_up()" \
    && date +%s%N > /opt/toprecs/kernels/built \
    && chmod -R a+rX /opt/toprecs/kernels

FROM ${BASE}
COPY --from=build /opt/toprecs /opt/toprecs
COPY deploy/docker/entrypoint.sh /opt/toprecs/entrypoint.sh
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp toprecs \
    && install --directory --owner toprecs --group toprecs --mode 0700 /var/lib/toprecs
ENV PATH=/opt/toprecs/bin:$PATH \
    NUMBA_CACHE_DIR=/var/lib/toprecs/kernels \
    TOPRECS_STATE_DIR=/var/lib/toprecs/state \
    TOPRECS_METRICS_HOST=0.0.0.0
USER 10001:10001
WORKDIR /var/lib/toprecs
# Nothing is written outside this volume and /tmp.
VOLUME /var/lib/toprecs
EXPOSE 8108 9108
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9108); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["/bin/sh", "/opt/toprecs/entrypoint.sh"]
CMD ["toprecs", "run"]
