"""The calibration command."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import numpy as np
import simplejpeg

from aratlive.edge_client.options import rig_option
from aratlive.edge_client.rig.board import Board
from aratlive.edge_client.rig.scenery import save_scenery
from aratlive.edge_client.rig.solver import Solution, solve
from aratlive.edge_client.sources.calibration_file import calibration_text
from aratlive.edge_client.sources.live_rig import LiveRig
from aratlive.edge_client.sources.recording import Recording
from aratlive.edge_client.sources.rig_config import load_rig
from aratlive.edge_client.sources.source import Step
from aratlive.models.arrays import Pixels
from aratlive.models.errors import InputError
from aratlive.models.geometry.camera import Camera
from aratlive.v1 import assessment_pb2 as pb

_PERIOD_S, _MOST_MOMENTS, _LONGEST_S = 0.15, 150, 600
_GOOD_PX_AT_1280, _GOOD_SQUARE_SHARE, _GOOD_MOMENTS = 1.5, 0.02, 10


def grey_of(frame: pb.Frame, camera: Camera) -> Pixels:
    grey = simplejpeg.decode_jpeg(frame.jpeg, "GRAY")[..., 0]
    return np.ascontiguousarray(grey[:, ::-1] if camera.mirrored else grey)


def _solved(
    cameras: list[Camera], steps: Iterable[Step], board: Board
) -> tuple[Solution, dict[str, list[Pixels]]]:
    if len(cameras) < 2:
        raise InputError("Calibration needs two cameras or more. One camera works without it.")
    moments, due_s, first_s = [], -np.inf, np.inf
    greys: dict[str, list[Pixels]] = {camera.name: [] for camera in cameras}
    for step in steps:
        if isinstance(step, pb.FrameSet) and step.time_s >= due_s:
            due_s, first_s = step.time_s + _PERIOD_S, min(first_s, step.time_s)
            if step.time_s - first_s > _LONGEST_S:
                break
            moments.append(np.full((len(cameras), len(board.corners_m), 2), np.nan))
            for frame in step.frames:
                moments[-1][frame.camera] = board.find(grey := grey_of(frame, cameras[frame.camera]))
                if len(moments).bit_count() == 1:  # ever more rarely, so that few are held
                    greys[cameras[frame.camera].name].append(grey)
    if not moments:
        raise InputError("The cameras gave no frames.")
    corners_px = np.stack(moments[:: -(-len(moments) // _MOST_MOMENTS)], axis=1)
    return solve({camera.name: camera.size_px for camera in cameras}, corners_px, board.corners_m), greys


def _faults(solution: Solution, board: Board) -> Iterator[str]:
    for camera, error_px, moments in zip(solution.cameras, solution.errors_px, solution.moments, strict=True):
        if not error_px <= _GOOD_PX_AT_1280 * max(max(camera.size_px) / 1280, 1):
            yield (
                f"{camera.name} is {error_px:.1f} px out. Move the board more slowly, keep it flat, and "
                "add light."
            )
        if moments < _GOOD_MOMENTS:
            yield (
                f"{camera.name} shared only {moments} sights of the board. Show it to that camera and "
                "another."
            )
    if not abs(100 * solution.square_m / board.square_cm - 1) <= _GOOD_SQUARE_SHARE:
        yield "The squares come out at the wrong size. Tilt the board more, and carry it across each picture."


@click.command()
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--print",
    "print_to",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Only write the board, as an .svg to print.",
)
@rig_option
@click.option(
    "--board",
    "board_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A charuco.toml. Default: FOLDER's, or our board.",
)
@click.option(
    "--square-mm", type=click.FloatRange(5, 1000), help="A printed square's side, as you measured it."
)
@click.option(
    "--seconds", type=click.FloatRange(3, 180), default=45, show_default=True, help="With live cameras."
)
@click.option(
    "--mirrored", multiple=True, metavar="VIEW", help="A recorded view whose picture is flipped, or `all`."
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Default: the rig's calibration, or calibration.toml.",
)
@click.option("--even-if-poor", is_flag=True, help="Write a calibration that is judged poor.")
def calibrate(
    folder: Path | None,
    print_to: Path | None,
    rig_file: Path | None,
    board_file: Path | None,
    square_mm: float | None,
    seconds: float,
    mirrored: tuple[str, ...],
    out: Path | None,
    even_if_poor: bool,
) -> None:
    """Calibrate the rig's cameras, or those whose videos of a ChArUco board are in FOLDER."""
    board_file = board_file or next(folder.glob("charuco.toml") if folder else iter(()), None)
    board = Board.read(board_file) if board_file else Board()
    board = board.model_copy(update={"square_cm": square_mm / 10}) if square_mm else board
    if print_to:
        if print_to.suffix.lower() != ".svg":
            raise InputError(
                "The board is written as SVG, which prints at a true size. Give a name that ends in .svg."
            )
        with print_to.open("x", encoding="ascii") as file:
            file.write(board.svg())
        click.echo(
            f"Print {print_to} at 100%, and fix it to something flat. A square should be "
            f"{10 * board.square_cm:g} mm."
        )
        return
    if folder:
        recording = Recording(folder, mirrored=mirrored, use_calibration=False)
        solution, greys = _solved(recording.cameras, recording.steps(), board)
    else:
        rig = load_rig(rig_file)
        out = out or rig.calibration
        with LiveRig(rig.model_copy(update={"calibration": None})) as live:
            click.echo(
                f"For {seconds:g} s, carry and tilt the board slowly, where two cameras see it at once.",
                err=True,
            )
            solution, greys = _solved(live.cameras, live.take(seconds).steps(), board)
    click.echo(f"Median reprojection error: {solution.error_px:.2f} px.")
    click.echo(
        f"Squares measure {1000 * solution.square_m:.1f} mm, and were given as {10 * board.square_cm:g} mm."
    )
    if faults := list(_faults(solution, board)):
        click.echo("\n  ".join(["The calibration is poor.", *faults]))
        if not even_if_poor:
            raise InputError("No calibration was written.")
    else:
        click.echo("The calibration is good, provided that a ruler agrees with that square's size.")
    out = out or Path("calibration.toml")
    if out.exists():
        kept = next(
            old for n in itertools.count(1) if not (old := out.with_suffix(f".old-{n}.toml")).exists()
        )
        click.echo(f"The earlier one is now {out.replace(kept)}.")
    out.write_text(
        calibration_text(solution.cameras, error_px=solution.error_px, square_m=solution.square_m), "utf-8"
    )
    save_scenery(out, {name: pictures for name, pictures in greys.items() if pictures})
    click.echo(f"Wrote {out}.")
