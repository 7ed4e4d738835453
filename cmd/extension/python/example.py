"""A node in Python. Usage: example.py DB join TICKET | DB run SQL... | DB sync"""

import sys

import satchel


def run(node: satchel.Node, command: str, arguments: list[str]) -> None:
    if command == "join":
        print(node.join(arguments[0])["node"])
    elif command == "run":
        for statement in arguments:
            with node.db:  # Each commit reaches the hub as a transaction of its own.
                node.db.execute(statement)
    else:
        print(node.sync(wait=True)["rejects"])


with satchel.connect(sys.argv[1]) as opened:
    try:
        run(opened, sys.argv[2], sys.argv[3:])
    except satchel.Error as error:
        if error.code != "offline":
            raise
        print("offline, pending:", opened.status()["pending"])
