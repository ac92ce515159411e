"""What the system-call filter does with each call that Landlock leaves open, in any of its versions."""

import errno
import fcntl
import os
import socket
import termios

from rlm_kernels.containment.seccomp import ALLOW, ASK_BROKER, Argument, Cases, fail

OPEN_TERMINAL_PEER = 0x5441
PROCESS_ARGUMENT = {
    **dict.fromkeys(("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "prlimit64"), 0),
    **dict.fromkeys(("sched_setaffinity", "sched_setparam", "sched_setscheduler", "sched_setattr"), 0),
    **dict.fromkeys(("setpriority", "ioprio_set"), 1),
}
"""The calls that act on a process, and which of their arguments names it."""

_BROKERED = (
    *("chmod", "fchmod", "fchmodat", "chown", "lchown", "fchown", "fchownat", "utimensat", "truncate"),
    *("bind", "connect", "link", "unlink"),
)
_REFUSED = {
    errno.EPERM: (
        # Other processes.
        *("ptrace", "process_vm_readv", "process_vm_writev", "process_madvise", "process_mrelease", "kcmp"),
        *("pidfd_getfd", "setns", "perf_event_open"),
        # What all of a user's processes share.
        *("shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "mq_open", "mq_unlink"),
        *("msgget", "msgsnd", "msgrcv", "msgctl", "add_key", "request_key", "keyctl", "syslog"),
        # Watching any folder, the forerunners of `utimensat`, and ways to a broker of the kernel's own.
        *("inotify_add_watch", "fanotify_init", "utime", "utimes", "futimesat", "seccomp"),
        *("bpf", "userfaultfd"),
    ),
    # A filter cannot see what these are asked to do. Libraries fall back on older calls.
    errno.ENOSYS: ("io_uring_setup", "clone3", "openat2", "pidfd_send_signal"),
    errno.ENOTSUP: (
        *("setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr"),
        *("getxattr", "lgetxattr", "listxattr", "llistxattr"),
    ),
}
_NEW_USER_NAMESPACE = 0x10000000
_AT_CWD, _SET_OWNER_EX, _IO_PRIORITY_OF_PROCESS, _SOCKET_KIND = -100, 15, 1, 0xF
_PAGEMAP_SCAN, _SET_SOCKET_OWNER, _SET_SOCKET_GROUP = 0xC0606610, 0x8901, 0x8902
_TERMINAL_REQUESTS, _SOCKET_REQUESTS, _REQUEST_KIND = 0x5400, 0x8900, 0xFF00


def rules(*, network: bool) -> dict[str, Cases]:
    refuse = fail(errno.EPERM)
    is_unix = Argument(0, socket.AF_UNIX)
    is_unix_stream = [is_unix, Argument(1, socket.SOCK_STREAM, _SOCKET_KIND)]
    internet = [[Argument(0, socket.AF_INET)], [Argument(0, socket.AF_INET6)]]
    routes = [Argument(0, socket.AF_NETLINK), Argument(2, socket.NETLINK_ROUTE)]
    new_user: Cases = [([Argument(0, _NEW_USER_NAMESPACE, _NEW_USER_NAMESPACE)], refuse)]
    from_cwd: Cases = [([Argument(0, _AT_CWD)], ASK_BROKER)]
    return {
        **{name: [((), fail(code))] for code, names in _REFUSED.items() for name in names},
        **{name: [((), ASK_BROKER)] for name in _BROKERED},
        **{name: [([Argument(at, 0)], ALLOW), ((), ASK_BROKER)] for name, at in PROCESS_ARGUMENT.items()},
        "setpriority": [([Argument(0, os.PRIO_PROCESS)], ASK_BROKER), ((), refuse)],
        "ioprio_set": [([Argument(0, _IO_PRIORITY_OF_PROCESS)], ASK_BROKER), ((), refuse)],
        "socket": [
            (is_unix_stream, ASK_BROKER),
            *((family, ALLOW) for family in (*internet, routes) if network),
            *((family, fail(errno.ENETUNREACH)) for family in internet),
            ((), fail(errno.EOPNOTSUPP)),  # For any other error from netlink, ZeroMQ ends the process.
        ],
        # One end of a datagram pair could send to any address.
        "socketpair": [(is_unix_stream, ALLOW), ((), refuse)],
        "open": _opening(1),
        "openat": _opening(2),
        "linkat": from_cwd,
        "unlinkat": from_cwd,
        "ioctl": _device_requests(network=network),
        # A descriptor's owner gets its signals.
        "fcntl": [([Argument(1, command)], refuse) for command in (fcntl.F_SETOWN, _SET_OWNER_EX)],
        "clone": new_user,
        "unshare": new_user,
    }


def _opening(flags: int) -> Cases:
    def has(mode: int, flag: int) -> list[Argument]:
        return [Argument(flags, mode | flag, os.O_ACCMODE | flag)]

    return [
        # Landlock checks nothing for the mode that neither reads nor writes, nor truncation before version 3.
        (has(os.O_ACCMODE, 0), fail(errno.EACCES)),
        (has(os.O_RDONLY, os.O_TRUNC), fail(errno.EACCES)),
        # How the C library opens semaphores and shared memory.
        (has(os.O_RDWR, os.O_EXCL), ASK_BROKER),
        (has(os.O_RDWR, os.O_NOFOLLOW), ASK_BROKER),
        # Any plain read may be of /proc.
        ([Argument(flags, os.O_RDONLY, os.O_ACCMODE | os.O_DIRECTORY | os.O_PATH)], ASK_BROKER),
    ]


def _device_requests(*, network: bool) -> Cases:
    """Allows only the `ioctl` requests for terminals and sockets.

    Others can change a file that is open just for reading.
    """
    kinds = (_TERMINAL_REQUESTS, _SOCKET_REQUESTS) if network else (_TERMINAL_REQUESTS,)
    refused = (termios.TIOCSTI, _SET_SOCKET_OWNER, _SET_SOCKET_GROUP)
    return [
        *(([Argument(1, request)], fail(errno.EPERM)) for request in refused),
        ([Argument(1, OPEN_TERMINAL_PEER)], ASK_BROKER),
        ([Argument(1, _PAGEMAP_SCAN)], ALLOW),
        *(([Argument(1, kind, _REQUEST_KIND)], ALLOW) for kind in kinds),
        ((), fail(errno.ENOTTY)),
    ]
