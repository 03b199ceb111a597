"""The same run under each way of starting ranks."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tiny
from harness import BINARY, Run, free_port
from parallel import meshes

CHANGES = meshes.SGD | {"train.steps": 5}


def assert_trained_by_two(trainhost, messages):
    assert "on each of 2 ranks" in messages
    alone = meshes.train(trainhost, tiny.CONFIG, CHANGES, {})
    meshes.assert_same(Run(trainhost.path / "runs/launched"), alone)


def start(trainhost, *launcher, changes=CHANGES, **variables):
    command = [*launcher, BINARY, *meshes.run_arguments(trainhost, tiny.CONFIG, changes)]
    environment = trainhost.env | variables
    return subprocess.Popen(command, cwd=trainhost.path, env=environment, stderr=subprocess.PIPE)


def test_torchrun(trainhost):
    torchrun = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"
    meeting = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
    [(code, messages)] = meshes.finish([start(trainhost, *torchrun, *meeting, "--no-python")])
    assert code == 0, messages
    assert_trained_by_two(trainhost, messages)


def test_ranks_save_when_a_signal_kills_torchrun(trainhost):
    torchrun = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"
    meeting = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
    endless = CHANGES | {"train.steps": 10**9, "train.max_minutes": 5}
    launcher = start(trainhost, *torchrun, *meeting, changes=endless)
    next(line for line in launcher.stderr if line.startswith(b"step"))
    launcher.send_signal(signal.SIGUSR1)
    [(code, messages)] = meshes.finish([launcher])
    run = Run(trainhost.path / "runs/launched")
    assert (code, run.status) == (-signal.SIGUSR1, "stopped"), messages
    assert run.steps_saved == [run.metrics[-1]["step"]]


def test_a_signal_while_the_ranks_start_gives_75(trainhost):
    arguments = meshes.run_arguments(trainhost, tiny.CONFIG, {"train.steps": 10**9})
    launcher = trainhost.start(*arguments, "--nproc", 2)
    meshes.wait_until(lambda: meshes.ranks_of(launcher))
    launcher.terminate()
    assert meshes.finish([launcher])[0][0] == 75


def test_ranks_train_with_the_standard_streams_closed(trainhost):
    closing = "sh", "-c", 'exec "$@" --nproc 2 <&- >&- 2>&-', "sh"
    assert meshes.finish([start(trainhost, *closing)])[0][0] == 0
    assert Run(trainhost.path / "runs/launched").status == "done"


def test_a_rank_says_what_it_waits_for(trainhost):
    """Each lacks its partner, as in the shell that `srun -n 2 --pty bash` opens."""
    arguments = meshes.run_arguments(trainhost, tiny.CONFIG, CHANGES)
    lonely = [meshes.torchrun_variables(2)[rank] for rank in (0, 1)]
    first, second = ranks = meshes.start_ranks(trainhost, arguments, lonely)
    try:
        assert b"waiting for rank 1 to start" in first.stderr.readline()
        assert b"waiting for the other ranks to open 127.0.0.1" in second.stderr.readline()
    finally:
        for rank in ranks:
            rank.kill()
        meshes.finish(ranks)


def test_mpirun(trainhost):
    mpirun = Path(sys.executable).with_name("mpirun")
    launcher = start(trainhost, mpirun, "-n", "2", MASTER_PORT=str(free_port()))
    [(code, messages)] = meshes.finish([launcher])
    assert code == 0, messages
    assert_trained_by_two(trainhost, messages)


@pytest.mark.parametrize(
    "rank, shared",
    [
        ("OMPI_COMM_WORLD_RANK", {"OMPI_COMM_WORLD_SIZE": 2, "OMPI_COMM_WORLD_LOCAL_SIZE": 2}),
        ("SLURM_PROCID", {"SLURM_STEP_NUM_TASKS": 2, "SLURM_STEP_NODELIST": "127.0.0.[1-2]"}),
    ],
    ids=["open-mpi", "srun"],
)
def test_a_launcher_s_variables(trainhost, rank, shared):
    shared = shared | {"MASTER_PORT": free_port()}
    arguments = meshes.run_arguments(trainhost, tiny.CONFIG, CHANGES)
    ranks = meshes.start_ranks(trainhost, arguments, [shared | {rank: 0}, shared | {rank: 1}])
    results = meshes.finish(ranks)
    assert [code for code, _ in results] == [0, 0], results
    assert_trained_by_two(trainhost, results[0][1])


def test_a_batch_script_s_command_is_no_rank(trainhost):
    trainhost.env |= {"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}
    assert "ranks" not in trainhost.train(tiny.CONFIG).stderr


@pytest.mark.parametrize(
    "variables, cause",
    [({"RANK": "2"}, "RANK must be a number from 0 to 1"), ({"RANK": "0"}, "MASTER_ADDR")],
)
def test_a_launcher_s_mistake_is_named(trainhost, variables, cause):
    trainhost.env |= {"WORLD_SIZE": "2"} | variables
    assert cause in trainhost.refuses(tiny.CONFIG)


@pytest.fixture
def two_machines():
    """Network namespaces joined by a cable, at 10.0.0.1 and 10.0.0.2."""
    ip = shutil.which("ip") or shutil.which("/usr/sbin/ip")
    names = [f"trainhost-{os.getpid()}-{side}" for side in (1, 2)]
    if not ip or subprocess.run([ip, "netns", "add", names[0]], check=False).returncode != 0:
        pytest.skip("needs iproute2, and the right to make network namespaces")
    commands = [f"netns add {names[1]}"]
    commands.append(f"link add cable netns {names[0]} type veth peer cable netns {names[1]}")
    for side, name in enumerate(names, 1):
        commands.append(f"-n {name} address add 10.0.0.{side}/24 dev cable")
        commands += [f"-n {name} link set {device} up" for device in ("cable", "lo")]
    try:
        for command in commands:
            subprocess.run([ip, *command.split()], check=True)
        yield [(ip, "netns", "exec", name) for name in names]
    finally:
        for name in names:
            subprocess.run([ip, "netns", "delete", name], check=False)


def test_across_two_network_namespaces(trainhost, two_machines):
    shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "10.0.0.1"}
    results = meshes.finish(
        [start(trainhost, *on, RANK=str(rank), **shared) for rank, on in enumerate(two_machines)]
    )
    assert [code for code, _ in results] == [0, 0], results
    assert_trained_by_two(trainhost, results[0][1])


def listening_addresses(pid):
    links = (os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir() if link.is_socket())
    inodes = {link.removeprefix("socket:[").removesuffix("]") for link in links}
    tables = (Path(f"/proc/{pid}/net/{name}") for name in ("tcp", "tcp6"))
    rows = [row.split() for table in tables if table.exists() for row in table.open()]
    return [row[1].split(":")[0] for row in rows if row[3] == "0A" and row[9] in inodes]


def test_nproc_listens_only_on_loopback(trainhost):
    [launcher], _ = meshes.start_endless(trainhost, [{}], "--nproc", 2)
    try:
        for pid in (launcher.pid, *meshes.ranks_of(launcher)):
            assert set(listening_addresses(pid)) == {"0100007F"}
    finally:
        launcher.terminate()
        meshes.finish([launcher])
