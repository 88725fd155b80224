# `host` is this machine's own Python, which has FastAPI already, so nothing is downloaded.
# For an image that runs elsewhere too, build with --build-arg BASE=python:3.13-slim.
ARG BASE=host
FROM $BASE
WORKDIR /app

# The dependencies come first, so that a change to the code does not install them again.
COPY requirements.txt .
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m pip install --disable-pip-version-check --root-user-action=ignore -q -r requirements.txt

COPY main.py .
USER nobody
EXPOSE 8000
CMD ["python", "-m", "uvicorn", "main:app", "--host", "0.0.0.0", "--port", "8000"]
