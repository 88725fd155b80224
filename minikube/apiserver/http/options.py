"""The parameters of a write."""

from typing import cast, get_args

from minikube.api.errors import Cause
from minikube.apiserver.actions import invalid_option, is_dry_run
from minikube.apiserver.http.request import HttpRequest
from minikube.apiserver.options import FieldValidation, Options

KINDS = {"POST": "CreateOptions", "PUT": "UpdateOptions", "PATCH": "PatchOptions", "DELETE": "DeleteOptions"}
LONGEST_MANAGER = 128
VALIDATIONS = get_args(FieldValidation)


def options_of(request: HttpRequest, verb: str, validation: FieldValidation = "Warn") -> Options:
    kind, manager = KINDS.get(request.method, "GetOptions"), request.text("fieldManager")
    if len(manager.encode()) > LONGEST_MANAGER:
        why = f"Too long: may not be more than {LONGEST_MANAGER} bytes"
        raise invalid_option(kind, Cause("FieldValueTooLong", "fieldManager", why))
    if not manager.isprintable():
        why = "Invalid value: must consist of printable characters"
        raise invalid_option(kind, Cause("FieldValueInvalid", "fieldManager", why))
    given = request.text("fieldValidation")
    if (asked := given or validation) not in VALIDATIONS:
        why = f'Unsupported value: "{asked}": supported values: "", "Ignore", "Strict", "Warn"'
        raise invalid_option(kind, Cause("FieldValueNotSupported", "fieldValidation", why))
    parameters = {"fieldManager": manager} if manager else {}
    if given:
        parameters["fieldValidation"] = given
    manager = manager or request.header(b"user-agent").partition("/")[0][:LONGEST_MANAGER] or "unknown"
    dry_run = is_dry_run(kind, request.values("dryRun"))
    return Options(
        manager,
        request.user,
        verb,
        dry_run,
        cast(FieldValidation, asked),
        parameters,
        request.warnings,
        request.audit_annotations,
    )
