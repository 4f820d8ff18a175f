FROM python:3.14-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/handoff \
    && /opt/handoff/bin/pip install --no-cache-dir --constraint constraints.txt '.[notify,otel]'

FROM python:3.14-slim
# The API serves repositories through git.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/*
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --home-dir /var/lib/handoff handoff \
    && install --directory --owner handoff --group handoff \
        /var/lib/handoff /var/lib/handoff/repositories /var/lib/handoff/backups
COPY --from=build /opt/handoff /opt/handoff
ENV PATH=/opt/handoff/bin:$PATH \
    HANDOFF_HOME=/var/lib/handoff \
    HANDOFF_HOST=0.0.0.0
USER 10001:10001
WORKDIR /var/lib/handoff
EXPOSE 8400
ENTRYPOINT ["handoff"]
CMD ["api"]
