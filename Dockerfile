ARG BASE=python:3.14-slim

FROM ${BASE} AS build
WORKDIR /source
# The dependencies come first, so that a change to the code does not install them again.
COPY requirements.txt ./
RUN python3 -m venv /opt/ssegate \
    && /opt/ssegate/bin/pip install --no-cache-dir --no-deps -r requirements.txt
COPY . .
RUN /opt/ssegate/bin/pip install --no-cache-dir --no-deps . \
    && /opt/ssegate/bin/pip check

FROM ${BASE}
RUN groupadd --gid 10001 ssegate \
    && useradd --uid 10001 --gid 10001 --no-create-home --no-log-init --shell /usr/sbin/nologin ssegate \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/ssegate
# For the embedded store and for captures. A volume that is mounted here gets this owner.
WORKDIR /var/lib/ssegate
COPY --from=build /opt/ssegate /opt/ssegate
# A mounted file cannot move the port away from the health check: variables go over it.
ENV PATH="/opt/ssegate/bin:${PATH}" \
    PYTHONDONTWRITEBYTECODE=1 \
    SSEGATE_SERVER__HOST=0.0.0.0 \
    SSEGATE_SERVER__PORT=8080 \
    SSEGATE_SERVER__LOG_FORMAT=json
USER 10001:10001
EXPOSE 8080
# http.client, since urllib would send this to HTTP_PROXY.
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["python3", "-I", "-c", "import http.client, os, sys; probe = http.client.HTTPConnection('127.0.0.1', int(os.environ['SSEGATE_SERVER__PORT'])); probe.request('GET', '/healthz'); sys.exit(probe.getresponse().status != 200)"]
ENTRYPOINT ["ssegate"]
CMD ["serve"]
