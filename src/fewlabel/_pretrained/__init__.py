"""Fetch, run and cache the pretrained encoders. Their libraries are imported only once one is needed."""

import os

# Each library reads its switch when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
