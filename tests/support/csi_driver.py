"""The example CSI driver for tests: it records its calls in /out, and fails as files there tell it to."""

import json
import os
import time
from pathlib import Path

import driver

OUT = Path("/out")
EXPAND_VOLUME = 3
MAPS = {
    "NodeStageVolume": {"attachment": 2, "secrets": 5, "context": 6},
    "NodePublishVolume": {"attachment": 2, "secrets": 7, "context": 8},
    "NodeExpandVolume": {"secrets": 6},
}


def observed(name, method):
    def call(request):
        handle = request.text(1)
        record = {"method": name, "handle": handle}
        for key, number in MAPS.get(name, {}).items():
            record[key] = {entry.text(1): entry.text(2) for entry in map(driver.Message, request.get(number, []))}
        if name == "NodeExpandVolume":
            record |= {"size": request.part(3)[1][0], "mounted": [driver.is_mounted(request.text(n)) for n in (2, 4)]}
        with (OUT / "calls").open("a") as calls:
            print(json.dumps(record), file=calls)
        fault = OUT / f"{name}.{handle}"
        match fault.read_text() if fault.exists() else None:
            case "fail":
                raise OSError("the disk is 100% on fire")
            case "crash":
                fault.unlink()
                os._exit(1)
            case "hang":
                time.sleep(600)
            case "pretend":
                return None
        return method(request)

    return call


def capabilities(request):
    return driver.node_get_capabilities(request) + driver.field(1, driver.field(1, driver.field(1, EXPAND_VOLUME)))


driver.METHODS.update(NodeGetCapabilities=capabilities, NodeExpandVolume=lambda request: None)
driver.METHODS.update({name: observed(name, each) for name, each in driver.METHODS.items() if name.endswith("Volume")})
driver.main()
