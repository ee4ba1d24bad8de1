FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/truerisk \
    && /opt/truerisk/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.13-slim
COPY --from=build /opt/truerisk /opt/truerisk
ENV PATH=/opt/truerisk/bin:$PATH PYTHONUNBUFFERED=1
# The data folder holds the SQLite file, unless TRUERISK_DATABASE_URL names Postgres.
RUN useradd --uid 10001 --create-home truerisk && install -d -o truerisk /data
ENV XDG_DATA_HOME=/data
USER 10001
WORKDIR /home/truerisk
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s CMD ["truerisk", "health", "--url", "http://127.0.0.1:8000"]
CMD ["truerisk", "serve", "--host", "0.0.0.0", "--port", "8000", "--first-key"]
