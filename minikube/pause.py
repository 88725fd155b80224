"""The pause program: it waits for SIGTERM or SIGINT, and meanwhile has the kernel reap its children.

Every pod keeps one alive, and a forked Python would weigh 25 times as much. No compiler can be counted on, so
here it is in machine code. It is both what holds a sandbox and the content of the built-in pause image.
"""

import os
import struct

_X86_64 = (
    "6a00 6a00 6a00 6a01"  # Push a sigaction whose handler is SIG_IGN.
    "bf11000000 4889e6 31d2 41ba08000000 b80d000000 0f05"  # rt_sigaction(SIGCHLD, sp, NULL, 8)
    "6802400000"  # Push the set {SIGINT, SIGTERM}.
    "31ff 4889e6 b80e000000 0f05"  # rt_sigprocmask(SIG_BLOCK, sp, NULL, 8)
    "4889e7 31f6 b880000000 0f05 85c0 78f0"  # while (rt_sigtimedwait(sp, NULL, NULL, 8) < 0);
    "31ff b83c000000 0f05"  # exit(0)
)
_AARCH64 = (  # The same, line for line.
    "200080d2 ff7fbfa9 e07fbfa9"
    "200280d2 e1030091 020080d2 030180d2 c81080d2 010000d4"
    "400088d2 e00300f9"
    "000080d2 e81080d2 010000d4"
    "e0030091 010080d2 281180d2 010000d4 80ffffb7"
    "000080d2 a80b80d2 010000d4"
)
ARCHITECTURES = {"x86_64": (62, _X86_64), "aarch64": (183, _AARCH64)}  # With ELF's number for each.


def program() -> bytes:
    """A static executable for this machine."""
    machine, text = ARCHITECTURES[os.uname().machine]
    code, address, headers = bytes.fromhex(text), 0x400000, 64 + 56
    size = headers + len(code)
    elf = struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 2, machine, 1, address + headers, 64, 0, 0, 64, 56, 1, 0, 0, 0)
    readable_executable_segment = struct.pack("<II6Q", 1, 5, 0, address, address, size, size, 0x10000)
    return elf + readable_executable_segment + code
