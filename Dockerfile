# Debian and not Alpine: several dependencies have wheels only for glibc.
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/stepwell && /opt/stepwell/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home stepwell && install --directory --owner stepwell --mode 700 /data
COPY --from=build /opt/stepwell /opt/stepwell
ENV PATH=/opt/stepwell/bin:$PATH \
    STEPWELL_DATA_DIR=/data \
    STEPWELL_HOST=0.0.0.0 \
    STEPWELL_HEALTH_PORT=8289
USER 10001
VOLUME /data
EXPOSE 8288
HEALTHCHECK --interval=10s --start-period=2m \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8289/health/ready', timeout=5)"]
ENTRYPOINT ["stepwell"]
CMD ["start"]
