"""Answers whose cost must not follow the length of the history, or the size of the fleet."""

import json
import statistics
import time
from functools import partial

from fleet_load import DAY, HOUR, SESSION
from measuring import (
    FLEET_BENCH,
    FLEETPROF,
    Bench,
    Client,
    call,
    memory_mb,
    print_header,
    print_row,
    require,
    serving,
    timed,
)


def month(bench: Bench) -> None:
    call(FLEET_BENCH, "history", bench.scratch / "month", 1, 30 * DAY, SESSION, 0)
    end = time.time()
    print_header("Top 8 processes of one device", "Median", "As a multiple of the hour's", "Its first time")
    medians: list[float] = []
    # The steps are those that the page takes.
    for title, length, step in ("One hour", HOUR, 10), ("30 days", 30 * DAY, 3 * HOUR):
        path = f"/api/v1/gpu/memory?device=device-0000&top=8&agg=peak&from={end - length:.0f}&to={end:.0f}&step={step}s"
        with serving(FLEETPROF, "serve", "--data", bench.scratch / "month") as server:
            answers = [timed(partial(Client(server.url).fetch, path)) for _ in range(21)]
        points = [len(series["points"]) for series in json.loads(answers[-1][1])["series"]]
        require(len(points) == 8 and min(points) > 0.9 * length / step, f"{path} gave {points} points")
        medians.append(statistics.median(1000 * seconds for seconds, _ in answers))
        print_row(
            title,
            f"{medians[-1]:.1f} ms",
            bench.against(medians[-1] / medians[0], 3, "{:.1f}"),
            f"{1000 * answers[0][0]:.0f} ms",
        )


def pages(bench: Bench) -> None:
    print_header("A page of 100", "With a hundredth as many", "With all", "Times the time", "Times the peak RSS")
    for title, route, devices, list_every in ("20,000 devices", "devices", 20_000, 0), (
        "100,000 pids",
        "counters",
        500,
        1,
    ):
        figures = []
        for count in devices // 100, devices:
            store = bench.scratch / f"{route}{count}"
            call(FLEET_BENCH, "history", store, count, 2, 2, list_every)
            with serving(FLEETPROF, "serve", "--data", store, "--gauge-lifetime", "1h") as server:
                answers = [timed(partial(Client(server.url).fetch, f"/api/v1/{route}?limit=100")) for _ in range(51)]
                require(len(json.loads(answers[-1][1])[route]) == 100, f"the page of {route} is not full")
                figures.append(
                    (
                        statistics.median(1000 * seconds for seconds, _ in answers),
                        memory_mb(server.process.pid, "VmHWM"),
                    )
                )
        (few_ms, few_mb), (all_ms, all_mb) = figures
        print_row(
            f"`/api/v1/{route}` at {title}",
            f"{few_ms:.1f} ms, {few_mb:.0f} MB",
            f"{all_ms:.1f} ms, {all_mb:.0f} MB",
            bench.against(all_ms / few_ms, 2, "{:.1f}"),
            bench.against(all_mb / few_mb, 2, "{:.1f}"),
        )
