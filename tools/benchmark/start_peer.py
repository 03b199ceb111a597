"""pytorch_peer.py, which prints the monotonic clock and exits when its first update has ended."""

import sys
import time

import pytorch_peer
from torch.optim.optimizer import register_optimizer_step_post_hook


def stop(*_: object) -> None:
    print(time.monotonic())
    sys.exit()


register_optimizer_step_post_hook(stop)
pytorch_peer.main()
