"""All that we use of Ray beyond its public API. A private Ray needs it, and no other cluster."""

import os
import pkgutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address
from pathlib import Path
from types import ModuleType
from typing import Any

# Whether a release contacts nobody shows only in a trace of its connections.
OLDEST_TRACED, NEWEST_TRACED = "2.56", "2.61"
_IN_THE_DRIVER = (
    "ray._private.ray_constants:ENABLE_RAY_CLUSTER",
    "ray._private.ray_constants:RAY_ENABLE_UV_RUN_RUNTIME_ENV",
    "ray._raylet:Config.initialize",
    "ray._raylet:AuthenticationTokenLoader.reset_cache",
)
# What each private setting must have brought about, and the function of Ray's that tells.
_IN_THE_HEAD = {
    "stay on loopback": (
        "ray.util:get_node_ip_address",
        lambda address: ip_address(address).is_loopback,
    ),
    "demand a token": (
        "ray._private.authentication.authentication_utils:is_token_auth_enabled",
        bool,
    ),
    "keep its usage to itself": (
        "ray._common.usage.usage_lib:usage_stats_enabled",
        lambda enabled: not enabled,
    ),
    "send no notice to its makers": (
        "ray._common.usage.usage_lib:_usage_stats_report_url",
        lambda url: not url,
    ),
}
_ASKS_THE_CLOUDS = "dashboard/modules/usage_stats/usage_stats_head.py"
BOOTSTRAP_FILE = "ray_bootstrap_config.yaml"  # in its home, this keeps Ray from asking the clouds


def why_unfamiliar() -> str | None:
    """Why the installed Ray's internals cannot be relied on, if they cannot."""
    import ray

    if not _minor(OLDEST_TRACED) <= _minor(ray.__version__) <= _minor(NEWEST_TRACED):
        return f"Ray {ray.__version__} is not known to keep to this machine"
    for name in _IN_THE_DRIVER:
        if _resolved(name) is None:
            return f"Ray {ray.__version__} lacks {name}"
    return None


def unheeded_settings() -> list[str]:
    """In a process with the private settings: what Ray, if started now, would fail to do."""
    import ray

    unheeded = []
    for promise, (name, is_kept) in _IN_THE_HEAD.items():
        ask = _resolved(name)
        if ask is None or not is_kept(ask()):
            unheeded.append(promise)
    asking = Path(ray.__file__).parent / _ASKS_THE_CLOUDS
    looks_for_file = asking.is_file() and BOOTSTRAP_FILE in asking.read_text("utf-8")
    if not (looks_for_file and os.path.isfile(os.path.expanduser(f"~/{BOOTSTRAP_FILE}"))):
        unheeded.append("leave the clouds' metadata addresses alone")
    return unheeded


@contextmanager
def while_joining(*, loopback: bool, private: bool) -> Iterator[None]:
    """Make a Ray that is already imported heed the environment that the driver has now."""
    from ray._private import ray_constants

    with ExitStack() as stack:
        if private:
            stack.enter_context(replaced(ray_constants, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False))
        if loopback:  # or else Ray swaps the address for an outward one
            stack.enter_context(replaced(ray_constants, ENABLE_RAY_CLUSTER=False))
        read_credentials()
        yield


@contextmanager
def notices_on_stderr() -> Iterator[None]:
    """Ray would print its notices, such as of a lost node, among the results."""
    say = _resolved("ray._private.worker:print_to_stdstream")

    def say_on_stderr(data: dict[str, Any], *arguments: Any, **options: Any) -> None:
        say(data | {"is_err": True}, *arguments, **options)

    with ExitStack() as stack:
        if say:
            worker = _resolved("ray._private.worker")
            stack.enter_context(replaced(worker, print_to_stdstream=say_on_stderr))
        yield


def read_credentials() -> None:
    """Make Ray forget the token and the settings that it has cached, and read them again."""
    core = _resolved("ray._raylet")
    core.Config.initialize("")
    core.AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def replaced(module: ModuleType, **values: Any) -> Iterator[None]:
    before = {name: getattr(module, name) for name in values}
    vars(module).update(values)
    try:
        yield
    finally:
        vars(module).update(before)


def _resolved(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return None


def _minor(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))
