FROM python:3.11.13-slim-bookworm

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1

# Dependencies come first, so that a change to the source does not install them again.
# PyPI's torch holds CUDA and takes gigabytes, so only the GPU override asks for it.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --index-url "$TORCH_INDEX" torch==2.13.0
COPY pyproject.toml /source/
RUN python -c "import tomllib; print(*tomllib.load(open('/source/pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    >/source/requirements.txt && pip install -r /source/requirements.txt

COPY . /source
# New volumes take their owner from these folders. The file in the home keeps any Ray head from asking cloud services.
RUN pip install --no-deps /source && install -m 755 /source/deploy/make-secrets /usr/local/bin/ \
    && /usr/sbin/useradd --create-home --uid 1000 ngu && install -d -o ngu -g ngu /runs /secrets /workspace \
    && echo '{}' >/home/ngu/ray_bootstrap_config.yaml

USER ngu
WORKDIR /workspace
ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled
CMD ["ngu", "--help"]
