FROM python:3.11.13-slim-bookworm AS base

FROM base AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
COPY client client
COPY core core
COPY migrations migrations
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv /opt/ensembled \
    && /opt/ensembled/bin/pip install -c constraints.txt '.[postgres,onnx]'

FROM base
RUN useradd --uid 1000 --create-home ensembled \
    && install -d -o ensembled -g ensembled -m 700 /data /kernels /secrets
COPY --from=build /opt/ensembled /opt/ensembled
# The kernels are compiled at the first start, for the processor that they will run on.
ENV PATH=/opt/ensembled/bin:$PATH \
    ENSEMBLED_DATA_DIR=/data \
    NUMBA_CACHE_DIR=/kernels
USER 1000
WORKDIR /home/ensembled
VOLUME /data /kernels
EXPOSE 8000
# Left to itself, urllib would ask through any HTTP_PROXY.
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["ensembled"]
CMD ["serve", "--host", "0.0.0.0"]
