"""nginx's variables, such as `$host`, in the URLs of annotations."""

import re
import string
from urllib.parse import quote

from minikube.api.ingresses import VARIABLE
from minikube.network.ingress.errors import HttpError
from minikube.network.ingress.model import Forwarding


def expand(template: str, forwarding: Forwarding) -> str:
    """Only visible ASCII comes out, so it fits in a header or a request line."""
    request, origin = forwarding.request, forwarding.origin
    target, authority = quote(request.path + request.query, string.punctuation), quote(request.authority, "[]:")
    query = target.partition("?")[2]
    values = {
        "host": quote(request.host, "[]:"),
        "http_host": authority,
        "best_http_host": authority,
        "scheme": origin.scheme.decode(),
        "pass_access_scheme": origin.scheme.decode(),
        "request_uri": target,
        "escaped_request_uri": quote(request.path + request.query, ""),
        "args": query,
        "query_string": query,
        "is_args": "?" if query else "",
        "request_method": request.method.decode(),
        "remote_addr": origin.address.decode(),
    }
    return re.sub(VARIABLE, lambda found: values[found[0].strip("${}")], quote(template, string.punctuation))


def redirection(status: int, template: str, forwarding: Forwarding) -> HttpError:
    location = expand(template, forwarding)
    if alias := forwarding.request.alias:
        location = alias.location(location.encode()).decode()
    return HttpError(status, f"see {location}", location)
