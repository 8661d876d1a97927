"""A Celery application. Run as a script, it is a client of its own worker."""

import os
import sys

from celery import Celery

app = Celery("tasks", broker=os.environ["BROKER_URL"], backend="rpc://")
app.conf.update(
    broker_transport_options={"confirm_publish": True},
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    worker_redirect_stdouts=False,
)


@app.task(name="add")
def add(a, b):
    return a + b


@app.task(name="note", ignore_result=True)
def note(batch, number):
    os.write(1, f"{batch} {number}\n".encode())


def main(command, *args):
    if command == "add":
        print(add.delay(*map(int, args)).get(timeout=60))
    elif command == "send":
        batch, count, countdown = args
        for number in range(int(count)):
            note.apply_async((batch, number), countdown=int(countdown))
    elif command == "ping":
        print(app.control.ping(limit=1, timeout=2))
    elif command == "scheduled":
        replies = app.control.inspect(limit=1, timeout=2).scheduled() or {}
        print(len({task["request"]["id"] for tasks in replies.values() for task in tasks}))
    else:
        sys.exit(f"there is no command {command}")


if __name__ == "__main__":
    main(*sys.argv[1:])
