"""The ChArUco board: drawing it, and finding its corners."""

import base64
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from aratlive.edge_client.toml_file import read_toml, validated
from aratlive.models.arrays import Floats, Pixels
from aratlive.models.errors import InputError

_DRAWN_SQUARE_PX = 480
MIN_CORNERS = 6


class Board(BaseModel):
    """The keys are those of Caliscope's charuco.toml. The defaults fit on A4 and Letter paper."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    columns: int = Field(default=4, ge=3, le=20)
    rows: int = Field(default=5, ge=3, le=20)
    square_cm: float = Field(default=4.8, gt=0.5, lt=100, validation_alias="square_size_override_cm")
    aruco_scale: float = Field(default=0.75, gt=0.3, lt=0.95)
    dictionary: str = "DICT_4X4_1000"
    inverted: bool = False
    legacy_pattern: bool = False

    @staticmethod
    def read(path: Path) -> "Board":
        board = validated(Board, read_toml(path), f"{path},")
        if "square_cm" not in board.model_fields_set:
            raise InputError(f"{path} needs square_size_override_cm: the measured side of a printed square.")
        if not (board.dictionary.startswith("DICT_") and hasattr(cv2.aruco, board.dictionary)):
            raise InputError(
                f"{path} names a dictionary that OpenCV does not have: {board.dictionary[:40]!r}."
            )
        return board

    @cached_property
    def _charuco(self) -> cv2.aruco.CharucoBoard:
        markers, square_m = (
            cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, self.dictionary)),
            self.square_cm / 100,
        )
        board = cv2.aruco.CharucoBoard(
            (self.columns, self.rows), square_m, self.aruco_scale * square_m, markers
        )
        board.setLegacyPattern(self.legacy_pattern)
        return board

    @property
    def corners_m(self) -> Floats:
        return np.array(self._charuco.getChessboardCorners(), float).reshape(-1, 3)

    def picture(self) -> Pixels:
        size_px = self.columns * _DRAWN_SQUARE_PX, self.rows * _DRAWN_SQUARE_PX
        picture = np.asarray(self._charuco.generateImage(size_px), np.uint8)
        return ~picture if self.inverted else picture

    def svg(self) -> str:
        """Sized in millimetres, so that it prints true."""
        width_mm, height_mm = 10 * self.square_cm * self.columns, 10 * self.square_cm * self.rows
        png = base64.b64encode(cv2.imencode(".png", self.picture())[1].tobytes()).decode()
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width_mm:g}mm" height="{height_mm:g}mm">'
            f'<image width="100%" height="100%" href="data:image/png;base64,{png}"/></svg>\n'
        )

    def find(self, grey: Pixels) -> Floats:
        """Each corner's pixel, or NaN."""
        found_px = np.full((len(self.corners_m), 2), np.nan)
        points_px, ids, *_ = cv2.aruco.CharucoDetector(self._charuco).detectBoard(
            ~grey if self.inverted else grey
        )
        if ids is not None and len(ids) >= MIN_CORNERS:
            found_px[np.ravel(ids)] = np.reshape(points_px, (-1, 2))
        return found_px
