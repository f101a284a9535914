"""A worker process, from inside: requests come on standard input, and replies go to standard output."""

import gc
import os
import pickle
import queue
import signal
import sys
import threading
from typing import IO


def _listen(inbox: IO[bytes], messages: queue.SimpleQueue[tuple[bytes, dict[str, bytes]]]) -> None:
    try:
        while True:
            messages.put(pickle.load(inbox))
    finally:  # the pipe closes when the driver is gone, however it went
        _die()


def _die() -> None:
    os.killpg(os.getpid(), signal.SIGKILL)


def main() -> None:
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A method that reads or prints must disturb neither these pipes nor the run's results.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    # A notebook's classes are of __main__ too, and PyG would take this file for their source.
    del globals()["__file__"]
    messages: queue.SimpleQueue[tuple[bytes, dict[str, bytes]]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(inbox, messages), daemon=True).start()

    gc.disable()  # collections during the imports find nothing and slow the start
    from robench.runner.jobs import Reply
    from robench.runner.perform import Workbench, failure_of

    gc.freeze()
    gc.enable()

    bench = Workbench()
    answer: object = True  # the first answer says that the process is ready
    while True:
        try:
            pickle.dump(answer, outbox)
            outbox.flush()
        except BrokenPipeError:
            _die()
        request, graphs = messages.get()
        try:
            bench.graphs.update({digest: pickle.loads(graph) for digest, graph in graphs.items()})
            answer = bench.perform(pickle.loads(request))
        except Exception as error:  # a plugin that cannot be rebuilt here
            answer = Reply([], failure_of(error))


if __name__ == "__main__":
    main()
