"""Passes the calls of the `wandb` logger on to the official client.

Standard input is a socket. A message is its length in four bytes, lowest first, and then itself.
Each call is a JSON object, and is answered with an error's text, or with an empty message.
"""

import html
import json
import os
import socket
import sys
from pathlib import Path
from typing import Any

Call = dict[str, Any]

PAGE = '<meta charset="utf-8"><pre style="white-space: pre-wrap">{}</pre>'


class Logger:
    def __init__(self, call: Call) -> None:
        import wandb

        folder = Path(call["folder"])
        self.run = wandb.init(
            **call["init"],
            dir=folder,
            resume="allow",
            allow_val_change=True,
            # These would describe this helper, and not the training.
            settings=wandb.Settings(
                console="off",
                disable_code=True,
                disable_git=True,
                x_disable_meta=True,
                x_disable_machine_info=True,
                x_disable_stats=True,
                x_save_requirements=False,
            ),
        )
        config = Path(self.run.dir) / "config.toml"
        config.write_text(call["config"], encoding="utf-8")
        self.run.save(config, base_path=config.parent, policy="now")

        # W&B's history is append-only, so steps that it has are not logged again. Offline, only
        # this file knows which those are.
        self.mark = folder / "wandb" / f"{self.run.id}.next-step"
        marked = self.mark.read_text() if self.run.offline and self.mark.exists() else ""
        self.first_step = int(marked) if marked.isdigit() else self.run.step
        self.next_step = self.first_step

    def log(self, step: int, values: dict[str, Any]) -> None:
        if step >= self.first_step:
            self.run.log(values, step=step)
            self.next_step = step + 1

    def report(self, call: Call) -> None:
        self.log(call["step"], {name: float(value) for name, value in call["numbers"].items()})

    def text(self, call: Call) -> None:
        import wandb

        page = PAGE.format(html.escape(call["text"]))
        self.log(call["step"], {call["name"]: wandb.Html(page, inject=False)})

    def finish(self, call: Call) -> None:
        self.mark.write_text(str(self.next_step))
        self.run.finish(exit_code=call["exit_code"])


def explained(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == "wandb":
        return f"{sys.executable} has no wandb. Install it with pip, or set the option `python`"
    message = f"{type(error).__name__}: {error}"
    key = os.environ.get("WANDB_API_KEY")
    return message.replace(key, "WANDB_API_KEY") if key else message


def main() -> None:
    # Drop the current folder, where a folder named wandb would shadow the package.
    sys.path[:] = [folder for folder in sys.path if folder]
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    # Give the client an empty stdin, or it would prompt for an API key on the socket.
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    calls = channel.makefile("rb")
    logger = None
    try:
        while length := calls.read(4):
            call = json.loads(calls.read(int.from_bytes(length, "little")))
            answer = b""
            try:
                if logger is None:
                    logger = Logger(call)
                elif call["call"] == "finish":
                    finishing, logger = logger, None
                    finishing.finish(call)
                else:
                    getattr(logger, call["call"])(call)
            except Exception as error:
                answer = explained(error).encode(errors="replace")
            channel.sendall(len(answer).to_bytes(4, "little") + answer)
    finally:
        if logger is not None:  # The trainer was killed.
            logger.finish({"exit_code": 1})


if __name__ == "__main__":
    main()
