"""The stage `nccl`: each collective in a group of one and of two, and training on two ranks."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from checks import Unavailable, run_checks
from workspace import BUILD, GPU_COUNT, Failure, Ranks, Settings, Workspace

COLLECTIVES = BUILD / "tests/unit/collectives"
ON_LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "NCCL_DEBUG": "WARN"}


def placement(rank: int) -> dict[str, str]:
    if GPU_COUNT > 1:
        return {"LOCAL_RANK": str(rank), "LOCAL_WORLD_SIZE": "2"}
    # NCCL refuses two ranks of a machine on one GPU, so each claims a machine of its own.
    return {"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1", "NCCL_HOSTID": f"machine-{rank}"}


@contextmanager
def two_ranks(workspace: Workspace) -> Iterator[Ranks]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    shared = ON_LOOPBACK | {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    try:
        yield [shared | placement(rank) | {"RANK": str(rank)} for rank in range(2)]
    except Failure:
        if GPU_COUNT == 1 and "Duplicate GPU detected" in workspace.logged():
            raise Unavailable("this NCCL does not let two ranks share a GPU") from None
        raise


def group_of_one(workspace: Workspace) -> None:
    workspace.execute(COLLECTIVES, ranks=[ON_LOOPBACK])


def group_of_two(workspace: Workspace) -> None:
    with two_ranks(workspace) as ranks:
        workspace.execute(COLLECTIVES, ranks=ranks)


def as_one_rank(mesh: Settings, workspace: Workspace, optimizer: str = "adamw") -> None:
    common: Settings = {"optimizer.plugin": optimizer, "train.steps": 4}
    with two_ranks(workspace) as ranks:
        losses = workspace.train("two", {**mesh, **common}, ranks=ranks)
    workspace.compare(losses, workspace.train("one", common), 1e-3)


if __name__ == "__main__":
    run_checks(
        {
            "a group of one": group_of_one,
            "a group of two": group_of_two,
            "data": partial(as_one_rank, {"parallel.data": 2}),
            "ZeRO-3": partial(as_one_rank, {"parallel.zero": 3}),
            "Muon under ZeRO": partial(as_one_rank, {"parallel.zero": 1}, optimizer="muon"),
            "tensor": partial(as_one_rank, {"parallel.tensor": 2}),
            "pipeline": partial(as_one_rank, {"parallel.pipeline": 2}),
            "context": partial(as_one_rank, {"parallel.context": 2}),
        }
    )
