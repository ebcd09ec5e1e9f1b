"""The program that holds a private Ray. `private_head` starts it, with the settings it needs."""

import os
import shutil
import sys
from contextlib import suppress

from simlearn.cluster.internals import unheeded_settings


def _serve(folder: str, workers: int) -> None:
    """Run the head until the driver says stop, or dies."""
    if os.environ.get("HOME") != folder:
        sys.exit("this program is started by simlearn, with settings that keep Ray on loopback")
    import ray

    if unheeded := unheeded_settings():
        sys.exit(f"Ray {ray.__version__} cannot be made to {', or to '.join(unheeded)}")
    try:
        ray.init(
            address="local",
            include_dashboard=False,
            log_to_driver=False,
            num_cpus=workers,
            # Counting these would ask the clouds' metadata addresses.
            num_gpus=0,
            resources={"TPU": 0},
            _temp_dir=folder,
            # A step's gradients then come back with the reply, and not through the object store.
            _system_config={"max_direct_call_object_size": 4 * 2**20},
        )
        with suppress(BrokenPipeError):
            print(ray.get_runtime_context().gcs_address, flush=True)
            sys.stdin.readline()
    finally:
        ray.shutdown(wait_for_processes=True)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]))
