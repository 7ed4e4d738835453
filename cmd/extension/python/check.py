"""Checks the installed package against a hub of fleettest's shops. Usage: check.py TICKET"""

import os
import signal
import socket
import sqlite3
import sys
import threading
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import satchel

TICKET = sys.argv.pop()


class Check(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        events: list[satchel.Event] = []
        with satchel.connect("node.db") as node:
            assert node.join(TICKET, on_event=events.append)["filled"]
        assert any(event["event"] == "changed" and "shop" in event["tables"] for event in events), events
        assert any(event["event"] == "progress" and event["done"] > 0 for event in events), events

    def setUp(self) -> None:
        self.node = self.enterContext(satchel.connect("node.db"))

    @contextmanager
    def fails_with(self, code: satchel.Code) -> Iterator[None]:
        with self.assertRaises(satchel.Error) as caught:
            yield
        self.assertEqual(caught.exception.code, code)

    def test_errors_have_codes(self) -> None:
        with satchel.connect("other.db") as other, self.fails_with("ticket"):
            other.join("mistyped")
        with satchel.connect("other.db") as other, self.fails_with("not_node"):
            other.status()
        with satchel.connect(":memory:") as other, self.fails_with("no_file"):
            other.sync()
        with self.fails_with("misuse"):
            self.node.sync(timeout="soon")
        self.node.db.execute("UPDATE shop SET town = 'Hull'")
        with self.fails_with("in_transaction"):
            self.node.sync()

    def test_results_have_the_declared_names(self) -> None:
        self.assertEqual(set(self.node.sync()) - satchel.Result.__optional_keys__, satchel.Result.__required_keys__)
        self.assertEqual(set(self.node.status()) - satchel.Status.__optional_keys__, satchel.Status.__required_keys__)

    def test_the_application_keeps_its_connection(self) -> None:
        db = sqlite3.connect("node.db")
        db.row_factory = lambda cursor, row: {"first": row[0]}
        with satchel.load(db) as node:
            self.assertEqual(node.status()["state"], "active")
            self.assertEqual(db.execute("SELECT 1").fetchone(), {"first": 1})
        self.assertRaises(sqlite3.ProgrammingError, db.cursor)

    def test_ctrl_c_cancels_a_sync(self) -> None:
        silent_hub = self.enterContext(socket.create_server(("127.0.0.1", 0)))

        def interrupt() -> None:
            self.enterContext(silent_hub.accept()[0])
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        with self.assertRaises(KeyboardInterrupt):
            self.node.sync(via=f"http://127.0.0.1:{silent_hub.getsockname()[1]}")
        self.assertEqual(self.node.db.execute("SELECT satchel_stop()").fetchone(), (0,))
        self.assertEqual(self.node.sync()["rejects"], 0)

    def test_a_folder_may_be_a_path(self) -> None:
        with self.fails_with("offline"):
            self.node.sync(via=Path("no stick"))

    def test_a_second_load_takes_no_events_of_the_first(self) -> None:
        with self.node.watch(live=True) as watch:
            satchel.load(self.node.db).sync()
            self.assertTrue(any(event["event"] == "synced" for event in watch))

    def test_closing_stops_a_watch_though_a_cursor_is_open(self) -> None:
        silent_hub = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        silent_hub.settimeout(20)
        self.node.watch(schedule="@every 1s", via=f"http://127.0.0.1:{silent_hub.getsockname()[1]}")
        call = self.enterContext(silent_hub.accept()[0])
        cursor = self.node.db.execute("SELECT * FROM shop")
        self.node.close()
        call.settimeout(20)
        while call.recv(4096):  # the watch hangs up, or this times out
            pass
        del cursor

    def test_a_watch_ends_with_its_connection(self) -> None:
        with self.node.watch() as watch:
            self.node.db.close()
            self.assertEqual(list(watch), [])

    def test_a_stop_from_the_wrong_thread_can_be_repeated(self) -> None:
        watch = self.node.watch()
        with ThreadPoolExecutor() as pool:
            self.assertIsInstance(pool.submit(watch.stop).exception(), sqlite3.ProgrammingError)
        watch.stop()
        self.assertEqual(self.node.db.execute("SELECT satchel_stop(), satchel_events()").fetchone(), (0, "[]"))

    def test_a_watch_sends_a_commit(self) -> None:
        with self.node.watch(live=True) as watch:
            with self.node.db:
                self.node.db.execute("UPDATE shop SET town = 'Bath' WHERE id = 11")
            for event in watch:
                if event["event"] == "synced" and event["result"]["verdicts"]:
                    watch.stop()
        self.assertEqual(list(watch.poll()), [])
        self.assertEqual(self.node.status()["pending"], 0)


unittest.main()
