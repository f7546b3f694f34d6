"""One room's latency, from capture to acknowledgement and from a phase's end to its score."""

from aratlive.study.bench.measure import measure

from .options import Options
from .results import Results
from .serving import require_complete, serving
from .trials import standard_room

_RUNS = 10


def run(options: Options, results: Results) -> None:
    room = standard_room(options)
    # The CPU's figure is taken on the same host, so that the two can be compared.
    for name, backend in ((options.backend, options.served_backend), ("cpu", "cpu")):
        with results.part(name) as part, serving(backend, 1, options, part) as server:
            load = measure(server, room, rooms=1, runs=1 if options.rehearse else _RUNS)
            part.record(**load)
            require_complete(load)
