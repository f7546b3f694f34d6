"""Damages each kind of file that we parse, under a memory cap. Anything but a clear error is a crash.

python -m tests.edge_client.fuzz_files FOLDER COUNT
"""

import logging
import random
import resource
import sys
from contextlib import suppress
from pathlib import Path

import openpyxl
import psutil

from aratlive.edge_client.access import Access
from aratlive.edge_client.rig.board import Board
from aratlive.edge_client.sources.calibration_file import calibrated_sizes_px
from aratlive.edge_client.sources.rig_config import load_rig
from aratlive.edge_client.spool import SpooledTrial
from aratlive.models.errors import AratliveError
from aratlive.study.site.ratings_sheet import read_sheet
from tests.support import RENDERED, black_trial

PIECES = [
    b"nan",
    b"-1",
    b"1e999",
    b"9" * 30,
    b"[",
    b"[]",
    b"{}",
    b'"',
    b'""',
    b"=",
    b"\n",
    b"\0",
    b"\xff" * 4,
    b"true",
    b",",
]
SHEET = "trial,patient,item,side,rater,score,MTR_TS\na,1,ball,left,Ann,2,yes\n"


def read_spool(path):
    for trial in SpooledTrial.waiting(path.parent):
        list(trial.steps())
        trial.close()


def samples(folder):
    book, (start, steps) = openpyxl.Workbook(), black_trial(2)
    for row in SHEET.split():
        book.active.append(row.split(","))
    book.save(folder / "a.xlsx")
    start.trial_id = "a"
    spooled = SpooledTrial.begin(folder / "spool/one", start)
    spooled.record(steps)
    spooled.close()
    caliscope = (
        b"[cameras.0]\ncam_id = 0\nsize = [64, 48]\nmatrix = [[50, 0, 32], [0, 50, 24], [0, 0, "
        b"1]]\ndistortions = []\n"
    )
    caliscope += b"rotation = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]\ntranslation = [0, 0, 1]\n"
    return [
        ("a.toml", (RENDERED["normal"] / "calibration.toml").read_bytes(), calibrated_sizes_px),
        ("a.toml", caliscope, calibrated_sizes_px),
        (
            "a.toml",
            b'calibration = "c.toml"\n[cameras.top]\ndevice = "/dev/a"\nplace = "top"\nsize = [64, 48]\n',
            load_rig,
        ),
        (
            "a.toml",
            b"columns = 4\nrows = 5\nsquare_size_override_cm = 5.4\n",
            lambda path: Board.read(path).corners_m,
        ),
        ("a.csv", SHEET.encode(), lambda path: read_sheet(path).ratings()),
        ("a.xlsx", (folder / "a.xlsx").read_bytes(), lambda path: read_sheet(path).ratings()),
        (
            "a.json",
            b'{"address": "127.0.0.1:1", "token": "abc"}',
            lambda path: Access.parse(str(path)).metadata(),
        ),
        ("spool/one/a.trial", spooled.path.read_bytes(), read_spool),
    ]


def main(folder, count):
    logging.disable()
    cap, rng = psutil.Process().memory_info().data + 2**29, random.Random(0)
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    for name, good, parse in samples(Path(folder)):
        for _ in range(int(count)):
            data = bytearray(good)
            for _ in range(rng.randint(1, 3)):
                at = rng.randrange(len(data) + 1)
                data[at : at + rng.choice([0, 1, 1, 4, 30])] = rng.choice(
                    [rng.choice(PIECES), rng.randbytes(1), b""]
                )
            (path := Path(folder, name)).write_bytes(data)
            with suppress(AratliveError):
                parse(path)
    print("survived")


if __name__ == "__main__":
    main(*sys.argv[1:])
