# A CPU replica. This file has not been built by the project's checks.
#   docker build -f deploy/Dockerfile -t aratlive .
#   docker run -p 50051:50051 -v /srv/aratlive:/data -e ARATLIVE_DATABASE=postgresql://... aratlive
FROM python:3.11-slim
ENV ARATLIVE_CACHE_DIR=/opt/aratlive ARATLIVE_DATA_DIR=/data
COPY . /source
RUN pip install --no-cache-dir '/source[postgres]' && aratlive fetch && useradd --uid 1000 aratlive \
    && chown --recursive aratlive /opt/aratlive/compiled
USER aratlive
EXPOSE 50051
# It refuses to start until /data/tls holds the files from `aratlive access init`.
CMD ["aratlive", "serve", "--listen", "0.0.0.0:50051"]
