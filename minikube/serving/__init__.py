"""What the API server and the kubelet share as HTTP servers: uvicorn, requests, replies and streams."""
