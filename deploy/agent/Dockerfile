# An agent's image with a baseline: documents to answer from until it first reaches the syncer.
ARG BASE=python:3.11-slim
ARG SYNCER_IMAGE=okf-syncer

FROM ${SYNCER_IMAGE} AS baseline
ARG KNOWLEDGE_SNAPSHOT_URL
# Give each build a new value, or the layer cache keeps the first build's documents.
ARG BUILD_ID
RUN --mount=type=secret,id=agent-token,uid=10001,required=true \
    KNOWLEDGE_SNAPSHOT_TOKEN_FILE=/run/secrets/agent-token okf-client pull /tmp/okf

FROM ${BASE}
# Your own agent installs its requirements here, with okf-sync among them.
COPY --from=baseline /opt/okf-sync /opt/okf-sync
ENV PATH=/opt/okf-sync/bin:$PATH
WORKDIR /app
COPY agent.py .
# The client looks for okf/ in the working directory.
COPY --from=baseline /tmp/okf okf
USER 10001:10001
CMD ["python", "agent.py"]
