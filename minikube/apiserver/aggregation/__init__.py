"""API aggregation: an APIService that names a Service hands a group's version to the server behind it.

backend.py       one aggregated server, and how a user's identity is passed to it
aggregator.py    which versions are aggregated, and in what order groups are listed
availability.py  the checks behind the Available condition, which also keep discovery fresh
client.py        the same servers, for the controllers in this process
apply.py         their objects in a file that is sent to /apply
openapi.py       their part of the OpenAPI documents
local.py         the APIServices of built-in and custom groups
front_proxy.py   the ConfigMap from which an aggregated server learns whom to trust

Requests from outside are passed on by `http/aggregated.py`.
"""
