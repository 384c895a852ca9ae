"""A notebook's front end, on the real jupyter_client. It runs each line of its input, and prints the value."""

import json
import sys

from jupyter_client.manager import KernelManager

PATIENCE = 90
manager = KernelManager(kernel_name=sys.argv[1])
manager.start_kernel()
client = manager.client()
client.start_channels()


def ready():
    client.wait_for_ready(PATIENCE)


def output(cell, until="idle"):
    """What the cell shows once it has finished, or has shown that text."""
    shown = ""
    while until not in shown or until == "idle":
        message = client.get_iopub_msg(timeout=PATIENCE)
        content = message["content"]
        if message["parent_header"].get("msg_id") != cell:
            continue
        shown = "" if message["msg_type"] == "clear_output" else shown + content.get("text", content.get("ename", ""))
        if content.get("execution_state") == until:
            break
    return shown


def reply(cell):
    while (message := client.get_shell_msg(timeout=PATIENCE))["parent_header"]["msg_id"] != cell:
        pass
    return message["content"]["status"]


def run(code):
    return output(client.execute(code))


for line in sys.stdin:
    statements, _, expression = line.rpartition(";;")
    exec(statements)
    print(json.dumps(eval(expression.strip())), flush=True)
