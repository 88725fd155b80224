"""What the server says that it serves, in the older form (a document for each version) and the aggregated one."""

import re
from collections.abc import Iterable, Iterator, Sequence

from minikube.api.resource import Json
from minikube.apiserver import actions
from minikube.apiserver.registry.catalog import Served

# By group, then by version with the preferred first.
Groups = dict[str, dict[str, list[Served]]]

CONNECT_KINDS = {"attach": "AttachOptions", "exec": "ExecOptions", "portforward": "PortForwardOptions"}


def grouped(catalog: Iterable[Served]) -> Groups:
    groups: Groups = {}
    for served in catalog:
        groups.setdefault(served.resource.group, {}).setdefault(served.resource.version, []).append(served)
    return {
        group: {
            version: sorted(versions[version], key=lambda served: served.resource.plural)
            for version in sorted(versions, key=_preference)
        }
        for group, versions in groups.items()
    }


def core_versions(address: str) -> Json:
    addresses = [{"clientCIDR": "0.0.0.0/0", "serverAddress": address}]
    return {"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": addresses}


def group_list(groups: Groups) -> Json:
    listed = [_group(name, versions) for name, versions in groups.items() if name]
    return {"kind": "APIGroupList", "apiVersion": "v1", "groups": listed}


def group(name: str, versions: Iterable[str]) -> Json:
    return {"kind": "APIGroup", "apiVersion": "v1", **_group(name, versions)}


def resource_list(members: Sequence[Served]) -> Json:
    def entries(served: Served) -> Iterator[Json]:
        resource = served.resource
        common = {"name": resource.plural, "singularName": "", "namespaced": resource.namespaced}
        yield {
            **common,
            "singularName": served.singular,
            "kind": resource.kind,
            "verbs": served.verbs,
            **_aliases(served),
        }
        for name in served.rules.subresource_names:
            kind = _kind_of(served, name)
            if (kind["group"], kind["version"]) == (resource.group, resource.version):
                kind = {"kind": kind["kind"]}
            yield {**common, "name": f"{resource.plural}/{name}", **kind, "verbs": actions.verbs_of(name)}

    return {
        "kind": "APIResourceList",
        "apiVersion": "v1",
        "groupVersion": members[0].resource.api_version,
        "resources": [entry for served in members for entry in entries(served)],
    }


def aggregated(groups: Groups, *, core: bool) -> Json:
    items = [
        {
            "metadata": {"name": name} if name else {},
            "versions": [
                {"version": version, "resources": list(map(_aggregated_entry, members)), "freshness": "Current"}
                for version, members in versions.items()
            ],
        }
        for name, versions in groups.items()
        if core == (name == "")
    ]
    return {"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "metadata": {}, "items": items}


def _aggregated_entry(served: Served) -> Json:
    subresources = [
        {"subresource": name, "responseKind": _kind_of(served, name), "verbs": actions.verbs_of(name)}
        for name in served.rules.subresource_names
    ]
    return {
        "resource": served.resource.plural,
        "responseKind": _kind_of(served, ""),
        "scope": "Namespaced" if served.resource.namespaced else "Cluster",
        "singularResource": served.singular,
        "verbs": served.verbs,
        **_aliases(served),
        **({"subresources": subresources} if subresources else {}),
    }


def _group(name: str, versions: Iterable[str]) -> Json:
    listed = [{"groupVersion": f"{name}/{version}", "version": version} for version in versions]
    return {"name": name, "versions": listed, "preferredVersion": listed[0]}


def _aliases(served: Served) -> Json:
    aliases = {"shortNames": served.resource.short_names, "categories": served.resource.categories}
    return {field: names for field, names in aliases.items() if names}


def _kind_of(served: Served, subresource: str) -> Json:
    api_version, kind = actions.KINDS.get(subresource, (served.resource.api_version, served.resource.kind))
    group, _, version = api_version.rpartition("/")
    suffix = "ProxyOptions" if subresource == "proxy" else CONNECT_KINDS.get(subresource, "")
    return {"group": group, "version": version, "kind": kind + suffix}


def _preference(version: str) -> tuple[int, int, int, str]:
    """v2, v1, v2beta1, v1beta2, v1beta1, v1alpha1, and then whatever is not named that way."""
    if parts := re.fullmatch(r"v(\d+)(?:(beta|alpha)(\d+))?", version):
        return (None, "beta", "alpha").index(parts[2]), -int(parts[1]), -int(parts[3] or 0), ""
    return 3, 0, 0, version
