FROM python:3.11-slim

# Group 0 may write too, since that is the group of a container run under any other uid.
RUN useradd --create-home --uid 1000 tailcast \
    && install -d -o tailcast -g 0 -m 775 /data /cache

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source && rm -r /source

USER tailcast
WORKDIR /data
# Kernels are compiled for the processor that runs them, so their cache must be writable.
ENV TAILCAST_HOME=/data XDG_CACHE_HOME=/cache
VOLUME ["/data", "/cache"]
EXPOSE 8000

HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import os, urllib.request as u; u.urlopen('http://127.0.0.1:%s/healthz' % (os.environ.get('TAILCAST_PORT') or 8000))"]

CMD ["tailcast", "serve", "--host", "0.0.0.0"]
