"""The RuntimeDefault system call filter, as a classic BPF program.

It refuses what containerd's profile refuses: calls that reach past the container, unless the container was given
the capability that they are for. Calls newer than this table, and those of a foreign ABI, seem not to exist.
"""

import ctypes
import errno
import struct
from collections.abc import Iterable
from functools import lru_cache

from minikube.api.capabilities import BITS
from minikube.runtime import linux

# The capability that allows them, then each call's numbers on x86_64 and aarch64.
_GUARDED: dict[str, dict[str, tuple[int, int | None]]] = {
    "": {
        "add_key": (248, 217), "keyctl": (250, 219), "request_key": (249, 218), "kexec_load": (246, 104),
        "kexec_file_load": (320, 294), "migrate_pages": (256, 238), "move_pages": (279, 239),
        "nfsservctl": (180, 42), "pivot_root": (155, 41), "swapon": (167, 224), "swapoff": (168, 225),
        "sysfs": (139, None), "uselib": (134, None), "userfaultfd": (323, 282), "ustat": (136, None),
        "io_uring_setup": (425, 425), "io_uring_enter": (426, 426), "io_uring_register": (427, 427),
    },
    "SYS_ADMIN": {
        "fanotify_init": (300, 262), "lookup_dcookie": (212, 18), "mount": (165, 40), "umount2": (166, 39),
        "quotactl": (179, 60), "setdomainname": (171, 162), "sethostname": (170, 161), "setns": (308, 268),
        "unshare": (272, 97), "open_tree": (428, 428), "move_mount": (429, 429), "fsopen": (430, 430),
        "fsconfig": (431, 431), "fsmount": (432, 432), "fspick": (433, 433), "mount_setattr": (442, 442),
        "quotactl_fd": (443, 443),
    },
    "SYS_ADMIN BPF": {"bpf": (321, 280)},
    "SYS_ADMIN PERFMON": {"perf_event_open": (298, 241)},
    "SYS_ADMIN SYSLOG": {"syslog": (103, 116)},
    "DAC_READ_SEARCH": {"open_by_handle_at": (304, 265)},
    "SYS_BOOT": {"reboot": (169, 142)},
    "SYS_CHROOT": {"chroot": (161, 51)},
    "SYS_MODULE": {"init_module": (175, 105), "finit_module": (313, 273), "delete_module": (176, 106)},
    "SYS_NICE": {
        "get_mempolicy": (239, 236), "set_mempolicy": (238, 237), "mbind": (237, 235),
        "set_mempolicy_home_node": (450, 450),
    },
    "SYS_PACCT": {"acct": (163, 89)},
    "SYS_PTRACE": {"kcmp": (312, 272), "pidfd_getfd": (438, 438), "process_madvise": (440, 440)},
    "SYS_RAWIO": {"ioperm": (173, None), "iopl": (172, None)},
    "SYS_TIME": {"settimeofday": (164, 170), "clock_settime": (227, 112)},
    "SYS_TTY_CONFIG": {"vhangup": (153, 58)},
}  # fmt: skip
_COLUMN = 0 if linux.ARCHITECTURE == "x86_64" else 1
_ABI, _CLONE, _SOCKET, _PERSONALITY = ((0xC000003E, 56, 41, 135), (0xC00000B7, 220, 198, 92))[_COLUMN]
_CLONE3, _NEWEST = 435, 466
_ANY_NEW_NAMESPACE, _AF_ALG, _AF_VSOCK = 0x7E020000, 38, 40
# Plain or 32-bit Linux, each with or without UNAME26, and the query. The others turn off defences such as ASLR.
_SAFE_PERSONALITIES = (0, 0x8, 0x20000, 0x20008, 0xFFFFFFFF)

_LOAD, _IF_EQUAL, _IF_ABOVE, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
_NUMBER_AT, _ABI_AT, _FIRST_ARGUMENT_AT = 0, 4, 16
_ALLOW, _REFUSE, _UNKNOWN = 0x7FFF0000, 0x50000 | errno.EPERM, 0x50000 | errno.ENOSYS


def _step(code: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, operand)


def _when(test: int, operand: int, *steps: bytes) -> bytes:
    body = b"".join(steps)
    return _step(test, operand, 0, len(body) // 8) + body


def _by_first_argument(call: int, test: int, operands: Iterable[int], *, then: int, otherwise: int) -> bytes:
    matches = (_when(test, operand, _step(_RETURN, then)) for operand in operands)
    return _when(_IF_EQUAL, call, _step(_LOAD, _FIRST_ARGUMENT_AT), *matches, _step(_RETURN, otherwise))


@lru_cache(maxsize=16)
def program(capabilities: int) -> bytes:
    steps = [_step(_LOAD, _ABI_AT), _step(_IF_EQUAL, _ABI, 1), _step(_RETURN, _UNKNOWN), _step(_LOAD, _NUMBER_AT)]
    steps.append(_when(_IF_ABOVE, _NEWEST, _step(_RETURN, _UNKNOWN)))
    for allowed_by, calls in _GUARDED.items():
        if not any(capabilities & BITS[name] for name in allowed_by.split()):
            numbers = filter(None, (numbers[_COLUMN] for numbers in calls.values()))
            steps += [_when(_IF_EQUAL, number, _step(_RETURN, _REFUSE)) for number in numbers]
    if not capabilities & BITS["SYS_ADMIN"]:
        # clone3 keeps its flags where a filter cannot look. C libraries fall back on clone if it is unknown.
        steps.append(_when(_IF_EQUAL, _CLONE3, _step(_RETURN, _UNKNOWN)))
        steps.append(_by_first_argument(_CLONE, _IF_ANY_BIT, [_ANY_NEW_NAMESPACE], then=_REFUSE, otherwise=_ALLOW))
    steps.append(_by_first_argument(_SOCKET, _IF_EQUAL, [_AF_ALG, _AF_VSOCK], then=_REFUSE, otherwise=_ALLOW))
    steps.append(_by_first_argument(_PERSONALITY, _IF_EQUAL, _SAFE_PERSONALITIES, then=_ALLOW, otherwise=_REFUSE))
    return b"".join([*steps, _step(_RETURN, _ALLOW)])


def install(capabilities: int) -> None:
    steps = program(capabilities)
    buffer = ctypes.create_string_buffer(steps, len(steps))
    filter_mode = 2
    linux.prctl(linux.PR_SET_SECCOMP, filter_mode, struct.pack("HP", len(steps) // 8, ctypes.addressof(buffer)))
