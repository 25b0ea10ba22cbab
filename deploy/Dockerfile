# From the repository's root: docker build --file deploy/Dockerfile --tag reprise .
ARG PYTHON=python:3.14-slim

# Compiled kernels are cached for one CPU type. Naming a baseline, in place of the builder's own CPU, makes the cache
# fit every node. x86-64-v3 needs AVX2; for older machines pass --build-arg AMD64_CPU=x86-64-v2.
FROM ${PYTHON} AS base-amd64
ARG AMD64_CPU=x86-64-v3
ENV NUMBA_CPU_NAME=${AMD64_CPU}

FROM ${PYTHON} AS base-arm64
ENV NUMBA_CPU_NAME=generic

FROM base-${TARGETARCH} AS base
ENV NUMBA_CPU_FEATURES="" NUMBA_CACHE_DIR=/var/cache/reprise OMP_NUM_THREADS=1 PATH=/opt/reprise/bin:${PATH}

FROM base AS build
# wordllama has no wheel for this Python.
RUN apt-get update && apt-get install --yes --no-install-recommends g++
COPY pyproject.toml constraints.txt README.md /source/
COPY topologies /source/topologies
COPY stream_app /source/stream_app
RUN python -m venv /opt/reprise \
    && /opt/reprise/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[registry]'
RUN /opt/reprise/bin/python -m stream_app.agents.warm_up && mkdir -p /var/cache/reprise/state

FROM base
RUN useradd --uid 10001 --create-home reprise
COPY --from=build /opt/reprise /opt/reprise
# Numba reads a cache only from a folder that it can write to.
COPY --from=build --chown=10001:10001 /var/cache/reprise /var/cache/reprise
USER 10001
WORKDIR /home/reprise
ENV REPRISE_WEB_HOST=0.0.0.0 XDG_CACHE_HOME=/var/cache
EXPOSE 6066
HEALTHCHECK --start-period=60s --timeout=10s \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:6066/healthz')"]
ENTRYPOINT ["reprise"]
CMD ["run"]
