"""A small CSI driver whose volumes are folders on their node.

    kubectl apply -k examples/csi
    kubectl apply -f examples/csi/pod.yaml

It has only what a kubelet calls: the Node service, and the registration that real drivers leave to a sidecar. With no
provisioner, its volumes are inline or PersistentVolumes written by hand. So that it runs on the `host` image with
nothing to build, it speaks gRPC on `h2` alone; a real driver uses code generated from csi.proto.
"""

import hashlib
import os
import shutil
import signal
import socketserver
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection

NAME, NODE = os.environ["DRIVER_NAME"], os.environ["NODE_NAME"]
SOCKET = Path(f"/var/lib/kubelet/plugins_registry/{NAME}.sock")
DATA = Path(f"/var/lib/kubelet/plugins/{NAME}")
STAGE_UNSTAGE_VOLUME = 1
UNIMPLEMENTED, INTERNAL = 12, 13


def get_info(request):
    return field(1, "CSIPlugin") + field(2, NAME) + field(3, str(SOCKET)) + field(4, "1.0.0")


def notify_registration_status(request):
    print("registered" if request.get(1) else f"not registered: {request.text(2)}")


def node_get_info(request):
    segment = field(1, f"{NAME}/node") + field(2, NODE)
    return field(1, NODE) + field(3, field(1, segment))


def node_get_capabilities(request):
    return field(1, field(1, field(1, STAGE_UNSTAGE_VOLUME)))


def node_stage_volume(request):
    """Once for each node. A real driver formats and mounts its disk here."""
    mount(folder_of(request.text(1), "persistent"), request.text(3), [])


def node_publish_volume(request):
    """Once for each pod. An inline volume is not staged."""
    source = request.text(3) or folder_of(request.text(1), "inline")
    options = [option.decode() for option in request.part(5).part(2).get(2, [])]
    mount(source, request.text(4), [*options, "ro"] if any(request.get(6, [])) else options)


def node_unpublish_volume(request):
    unmount(target := request.text(2))
    if os.path.exists(target):
        os.rmdir(target)
    shutil.rmtree(folder_of(request.text(1), "inline"))


def node_unstage_volume(request):
    unmount(request.text(2))


METHODS = {
    "GetInfo": get_info,
    "NotifyRegistrationStatus": notify_registration_status,
    "NodeGetInfo": node_get_info,
    "NodeGetCapabilities": node_get_capabilities,
    "NodeStageVolume": node_stage_volume,
    "NodePublishVolume": node_publish_volume,
    "NodeUnpublishVolume": node_unpublish_volume,
    "NodeUnstageVolume": node_unstage_volume,
}


def folder_of(handle, kind):
    folder = DATA / kind / hashlib.sha256(handle.encode()).hexdigest()  # A handle may be any text.
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def mount(source, target, options):
    """Any call may be repeated, so this and `unmount` first look at what is there."""
    if not is_mounted(target):
        os.makedirs(target, exist_ok=True)
        # A change of flags does not propagate to the node, so they are set on a mount that only this container sees.
        scratch = tempfile.mkdtemp()
        run("mount", "--options", ",".join(["bind", "private", *options]), source, scratch)
        try:
            run("mount", "--bind", scratch, target)
        finally:
            run("umount", scratch)
            os.rmdir(scratch)


def unmount(target):
    if is_mounted(target):
        run("umount", target)


def is_mounted(path):
    return any(line.split()[4] == path for line in Path("/proc/self/mountinfo").read_text().splitlines())


def run(*command):
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise OSError(done.stderr.strip())


def field(number, value):
    """A protobuf field that holds a number, a string or a message."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


class Message(dict):
    """A protobuf message: the values of each field, by its number."""

    def __init__(self, data):
        rest = iter(data)

        def read_varint(byte):
            return byte if byte < 128 else byte & 127 | read_varint(next(rest)) << 7

        for first in rest:
            tag, number = read_varint(first), read_varint(next(rest))
            value = bytes(next(rest) for _ in range(number)) if tag & 7 == 2 else number
            self.setdefault(tag >> 3, []).append(value)

    def text(self, number):
        return self.get(number, [b""])[0].decode()

    def part(self, number):
        return Message(self.get(number, [b""])[0])


class Connection(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(ConnectionError):  # A kubelet hangs up as soon as it has its answer.
            self.serve()

    def serve(self):
        self.http = H2Connection(H2Configuration(client_side=False, header_encoding="utf-8"))
        self.http.initiate_connection()
        methods, bodies = {}, {}
        while data := self.request.recv(65536):
            for event in self.http.receive_data(data):
                if isinstance(event, events.RequestReceived):
                    methods[event.stream_id] = dict(event.headers)[":path"].rpartition("/")[2]
                    bodies[event.stream_id] = b""
                elif isinstance(event, events.DataReceived):
                    bodies[event.stream_id] += event.data
                    self.http.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, events.StreamEnded):
                    self.answer(event.stream_id, methods.pop(event.stream_id), Message(bodies.pop(event.stream_id)[5:]))
            self.request.sendall(self.http.data_to_send())

    def answer(self, stream, method, request):
        print(method, request.text(1) if method.endswith("Volume") else "")
        self.http.send_headers(stream, [(":status", "200"), ("content-type", "application/grpc")])
        status, message = UNIMPLEMENTED, method
        if method in METHODS:
            try:
                response, status, message = METHODS[method](request) or b"", 0, ""
                self.http.send_data(stream, len(response).to_bytes(5) + response)
            except OSError as error:
                status, message = INTERNAL, str(error)
        self.http.send_headers(stream, [("grpc-status", str(status)), ("grpc-message", quote(message))], True)


def main():
    SOCKET.unlink(missing_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: (SOCKET.unlink(), os._exit(0)))  # That deregisters the driver.
    socketserver.ThreadingUnixStreamServer(str(SOCKET), Connection).serve_forever()


if __name__ == "__main__":
    main()
