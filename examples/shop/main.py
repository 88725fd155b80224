import socket

from fastapi import FastAPI

app = FastAPI()


@app.get("/")
def front_page() -> dict[str, str]:
    return {"message": "Welcome to the shop", "pod": socket.gethostname()}
