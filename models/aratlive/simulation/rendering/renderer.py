"""Draws a scene with OpenGL, which needs no display and no GPU."""

from functools import cache
from types import TracebackType
from typing import Any, Self

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Pixels, lengths, unit
from aratlive.models.errors import SetupError
from aratlive.models.geometry.camera import Camera
from aratlive.simulation.figure.kit import TABLE_DEPTH_M, TABLE_WIDTH_M
from aratlive.simulation.figure.performance import Performance
from aratlive.simulation.rendering.lens import Lens
from aratlive.simulation.rendering.look import Look
from aratlive.simulation.rendering.meshes import Mesh
from aratlive.simulation.rendering.rig import SIZE_PX, place_cameras
from aratlive.simulation.rendering.scene import Scene

_NEAR_M, _FAR_M = 0.3, 9.0
_LEAST_SMEAR_M = 0.006  # about two pixels

# Light is worked out at the vertices, which is far cheaper on a CPU than at every pixel.
_LIT = """#version 330
uniform mat4 view; uniform vec3 eye, towards_light, light; uniform float ambient;
in vec3 position, normal; in vec4 paint;
out vec3 colour, place; out float matt;
void main() {
    vec3 n = normalize(normal), sight = normalize(eye - position);
    float direct = 0.75 * max(dot(n, towards_light), 0.0) + 0.5 * max(dot(n, sight), 0.0);
    float shine = paint.a * pow(max(dot(n, normalize(sight + towards_light)), 0.0), 18.0);
    colour = light * (paint.rgb * (ambient * (0.9 + 0.1 * n.z) + (1.0 - ambient) * direct) + 0.6 * shine);
    place = position;
    matt = float(paint.a == 0.0);
    gl_Position = view * vec4(position, 1.0);
}"""
_PLAIN = """#version 330
uniform float opacity; in vec3 colour; out vec4 pixel;
void main() { pixel = vec4(colour, opacity); }"""
_TEXTURED = """#version 330
uniform float contrast, offset, pattern;
in vec3 colour, place; in float matt; out vec4 pixel;
void main() {
    vec3 p = place + offset;
    float grain = sin(190.0 * (p.y + p.z) + 4.0 * sin(7.0 * p.x) + 3.0 * sin(41.0 * (p.y - p.z)));
    float mottle = sin(5.0 * p.x + 2.0 * sin(6.0 * p.y + 3.0 * p.z)) * sin(4.0 * (p.y + p.z) + p.x);
    float wooden = matt * float(length(place.xy) < 1.2 && place.z > 0.7);
    float tiles = float(place.z < 0.001) * sign(sin(10.0 * p.x) * sin(10.0 * p.y));
    float stripes = float(max(abs(place.x), abs(place.y)) > 3.19) * sign(sin(30.0 * (p.x + p.y)));
    float shade = 0.5 * contrast * (wooden * grain + mottle) + pattern * (tiles + stripes);
    pixel = vec4(colour * (1.0 + shade), 1.0);
}"""
_FLAT = """#version 330
uniform mat4 view; in vec3 position; out vec2 place;
void main() { place = position.xy; gl_Position = view * vec4(position, 1.0); }"""
_SHADOW = """#version 330
uniform vec3 shade; uniform vec2 table; in vec2 place; out vec4 pixel;
void main() {
    bool on_table = abs(place.x) < table.x && place.y > 0.0 && place.y < table.y;
    pixel = vec4(on_table ? shade : vec3(1.0), 1.0);
}"""


@cache
def _opengl() -> tuple[Any, Any, Any, Any]:
    """One context a process, with its programs for plain, textured and shadowed surfaces."""
    try:
        import moderngl

        settings: dict[str, Any] = {"backend": "egl"}
        context = moderngl.create_context(standalone=True, **settings)
    except Exception as error:  # moderngl raises a bare Exception when EGL is missing
        raise SetupError(
            f"Rendering needs the `moderngl` package and EGL ({error}). On Debian or Ubuntu, install "
            "libegl1 libegl-mesa0 libgl1-mesa-dri libgl1 libopengl0."
        ) from error
    return (
        context,
        context.program(_LIT, _PLAIN),
        context.program(_LIT, _TEXTURED),
        context.program(_FLAT, _SHADOW),
    )


class Renderer:
    """Clean pictures of one trial. Use it in a `with` block, and on one thread."""

    def __init__(self, performance: Performance, look: Look) -> None:
        self.cameras = place_cameras(performance, look)
        self._gl, self._plain, self._textured, self._shadow = _opengl()
        self._scene, self._flip = Scene(performance, look), performance.flip
        self._owned: list[Any] = []
        self._lenses = [Lens(camera) for camera in self.cameras]
        self._views = [_view_matrix(lens.pinhole, self._flip) for lens in self._lenses]
        self._shutter, self._hand_m = look.shutter, performance.hand_m
        self._plain["opacity"] = 1.0
        self._set_light(look)
        self._target = self._framebuffer()
        self._backgrounds = [self._draw_background(view) for view in range(len(self.cameras))]
        self._moving, self._moving_buffer = self._upload(self._scene.moving(0), self._plain)
        objects = self._scene.objects(0)
        self._objects = self._upload(objects, self._plain) if objects else None
        self._shadows, self._shadow_buffer = self._upload_shadows(self._scene.shadows_m(0))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        for resource in reversed(self._owned):
            resource.release()

    def draw(self, frame: int, with_object: bool = True) -> list[Pixels]:
        """One RGBA picture for each camera. A hand that moves far while the shutter is open is blurred."""
        self._shadow_buffer.write(self._scene.shadows_m(frame).astype(np.float32).tobytes())
        before = max(frame - 1, 0)
        smear_m = self._shutter * lengths(self._hand_m[frame] - self._hand_m[before]).max()
        now = self._geometries(frame, with_object)
        if smear_m < _LEAST_SMEAR_M:
            pictures = self._draw_geometries(now)
        else:
            steps = [a - b for a, b in zip(now, self._geometries(before, with_object), strict=True)]
            early, middle, late = (
                self._draw_geometries([a + share * step for a, step in zip(now, steps, strict=True)])
                for share in (-self._shutter / 3, 0.0, self._shutter / 3)
            )
            pictures = [
                np.asarray(cv2.addWeighted(cv2.addWeighted(a, 0.5, c, 0.5, 0), 2 / 3, b, 1 / 3, 0), np.uint8)
                for a, b, c in zip(early, middle, late, strict=True)
            ]
        return [lens.bend(picture) for lens, picture in zip(self._lenses, pictures, strict=True)]

    def _geometries(self, frame: int, with_object: bool) -> list[Floats]:
        meshes = self._scene.moving(frame), self._scene.objects(frame, with_object)
        return [_geometry(mesh) for mesh in meshes if mesh]

    def _draw_geometries(self, geometries: list[Floats]) -> list[Pixels]:
        self._moving_buffer.write(geometries[0].tobytes())
        if self._objects:
            self._objects[1].write(geometries[1].tobytes())
        pictures = []
        for view, background in enumerate(self._backgrounds):
            self._gl.copy_framebuffer(self._target, background)
            self._aim(view, self._target)
            self._draw_shadows(self._shadows)
            self._moving.render()
            if self._objects:
                self._draw_objects(self._objects[0])
            picture = np.empty((SIZE_PX[1], SIZE_PX[0], 4), np.uint8)
            self._target.read_into(picture, components=4)
            pictures.append(picture)
        return pictures

    def _draw_objects(self, triangles: Any) -> None:
        self._plain["opacity"] = self._scene.object_opacity
        self._gl.blend_equation = self._gl.FUNC_ADD
        self._gl.enable(self._gl.BLEND)
        triangles.render()
        self._gl.disable(self._gl.BLEND)
        self._plain["opacity"] = 1.0

    def _own(self, resource: Any) -> Any:
        self._owned.append(resource)
        return resource

    def _framebuffer(self) -> Any:
        colour, depth = (
            self._own(self._gl.renderbuffer(SIZE_PX)),
            self._own(self._gl.depth_renderbuffer(SIZE_PX)),
        )
        return self._own(self._gl.framebuffer(colour, depth))

    def _set_light(self, look: Look) -> None:
        towards_light = unit(np.array(look.light_direction))
        for program in (self._plain, self._textured):
            program["towards_light"], program["light"], program["ambient"] = (
                tuple(towards_light),
                look.light,
                look.ambient,
            )
        self._textured["contrast"], self._textured["offset"] = look.texture, look.seed % 97
        self._textured["pattern"] = look.pattern
        shade = np.array(look.table) * look.light * (look.ambient + 0.3 * (1 - look.ambient))
        self._shadow["shade"], self._shadow["table"] = tuple(shade), (TABLE_WIDTH_M / 2, TABLE_DEPTH_M)

    def _upload(self, mesh: Mesh, program: Any) -> tuple[Any, Any]:
        geometry = self._own(self._gl.buffer(_geometry(mesh).tobytes(), dynamic=True))
        colours = self._own(self._gl.buffer(mesh.colours.astype(np.float32).tobytes()))
        faces = self._own(self._gl.buffer(mesh.faces.astype(np.int32).tobytes()))
        content = [(geometry, "3f 3f", "position", "normal"), (colours, "4f", "paint")]
        return self._own(self._gl.vertex_array(program, content, faces)), geometry

    def _upload_shadows(self, corners_m: Floats) -> tuple[Any, Any]:
        # A buffer cannot be empty, so a triangle with no area follows the real ones.
        buffer = self._own(
            self._gl.buffer(np.vstack([corners_m, np.zeros((3, 3))]).astype(np.float32).tobytes())
        )
        return self._own(self._gl.vertex_array(self._shadow, [(buffer, "3f", "position")])), buffer

    def _aim(self, view: int, target: Any) -> None:
        target.use()
        self._gl.enable_only(self._gl.DEPTH_TEST | self._gl.CULL_FACE)
        # Rows run down the picture, which reverses the winding; a mirror reverses it again.
        self._gl.front_face = "cw" if self._flip[0] > 0 else "ccw"
        for program in (self._plain, self._textured, self._shadow):
            program["view"].write(self._views[view])
        for program in (self._plain, self._textured):
            program["eye"] = tuple(self.cameras[view].position_m * self._flip)

    def _draw_shadows(self, triangles: Any) -> None:
        # Keeping the darker colour lets shadows overlap without adding up.
        self._gl.enable_only(self._gl.DEPTH_TEST | self._gl.BLEND)
        self._gl.blend_equation = self._gl.MIN
        self._gl.fbo.depth_mask = False
        self._gl.fbo.use()
        triangles.render()
        self._gl.fbo.depth_mask = True
        self._gl.fbo.use()
        self._gl.enable_only(self._gl.DEPTH_TEST | self._gl.CULL_FACE)

    def _draw_background(self, view: int) -> Any:
        background = self._framebuffer()
        self._aim(view, background)
        background.clear(0.5, 0.5, 0.5, 1)
        self._upload(self._scene.furniture, self._textured)[0].render()
        self._draw_shadows(self._upload_shadows(self._scene.shelf_shadow_m())[0])
        self._upload(self._scene.still_people, self._plain)[0].render()
        return background


def _geometry(mesh: Mesh) -> Floats:
    return np.concatenate([mesh.vertices_m, mesh.normals], axis=1, dtype=np.float32)


def _view_matrix(camera: Camera, flip: Floats) -> bytes:
    """From the scene to clip space, such that pixels land where `Camera.project` puts them."""
    size_px = np.array(camera.size_px)
    lens = np.zeros((4, 4))
    lens[[0, 1], [0, 1]] = 2 * camera.matrix.diagonal()[:2] / size_px
    lens[:2, 2] = 2 * (camera.matrix[:2, 2] + 0.5) / size_px - 1
    lens[2, 2:] = (_FAR_M + _NEAR_M) / (_FAR_M - _NEAR_M), -2 * _FAR_M * _NEAR_M / (_FAR_M - _NEAR_M)
    lens[3, 2] = 1
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = camera.rotation * flip, camera.translation_m
    return (lens @ pose).T.astype(np.float32).tobytes()
