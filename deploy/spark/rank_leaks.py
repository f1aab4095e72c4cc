#!/usr/bin/env python3
"""Ranks the processes of a Parquet export as `fleetprof top --rank growth` does, the likeliest leak first.

    spark-submit rank_leaks.py DIRECTORY [--limit N]

Prints a JSON object for each. The score is that of query/series/leak_score.cc, and a test holds the two together.
"""
import argparse
import json
from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import SparkSession  # type: ignore[import]

RANKING = """
WITH device_span AS (
  SELECT device, max(`end`) AS device_end, max(`end`) - min(start) AS length FROM session GROUP BY device),
judged AS (
  SELECT device, device_end,
         CASE WHEN length >= 43200 THEN 3600 WHEN length >= 600 THEN 300 WHEN length >= 240 THEN 30
              WHEN length >= 80 THEN 10 WHEN length >= 8 THEN 1 WHEN length >= 0.8 THEN 0.1
              WHEN length >= 0.08 THEN 0.01 ELSE 0.001 END AS step
  FROM device_span),
totals AS (
  SELECT device, pid, process, program, time, sum(bytes) AS bytes FROM gpu_memory GROUP BY ALL),
steps AS (
  SELECT device, pid, process, program, device_end,
         struct(min(time) AS first_time, max(time) AS last_time, count(*) AS samples, min_by(bytes, time) AS first,
                max_by(bytes, time) AS last, min(bytes) AS least, max(bytes) AS most, sum(double(bytes)) AS total) AS s
  FROM totals JOIN judged USING (device) GROUP BY device, pid, process, program, device_end, floor(time / step)),
series AS (
  SELECT device, pid, process, program, device_end, leak_score(sort_array(collect_list(s))) AS score,
         max_by(s.last, s.last_time) - min_by(s.first, s.first_time) AS growth, max(s.last_time) AS last_time,
         (max(s.last_time) - min(s.first_time)) / greatest(sum(s.samples) - 1, 1) AS pause
  FROM steps GROUP BY device, pid, process, program, device_end),
ranked AS (
  SELECT *, last_time >= max(last_time) OVER (PARTITION BY device)
            AND last_time >= device_end - greatest(60, 2 * pause) AS is_running
  FROM series)
SELECT device, pid, process, program, growth FROM ranked
ORDER BY least(growth, score / if(is_running, 1, 2)) DESC, device, pid
"""


class Step(NamedTuple):
    first_time: float
    last_time: float
    samples: int
    first: int
    last: int
    least: int
    most: int
    total: float


def lasting_rise(steps: Sequence[Step], rise: float) -> float:
    """What it has not given back at some time; or if that is more, what its troughs have gained."""
    peak, fall = steps[0].first, 0
    for step in steps:
        fall = max(fall, max(peak, step.first) - step.least, step.most - step.last)
        peak = max(peak, step.most)
    third = len(steps) // 3
    troughs = third and 1.5 * (min(s.least for s in steps[-third:]) - min(s.least for s in steps[:third]))
    return max(rise - fall, min(troughs, rise), 0)


def rise_at_present_pace(steps: Sequence[Step]) -> float:
    """Over its whole life, at the pace of its last step or two, if that is a climb and no jump."""
    recent = steps[-2:] if len(steps) > 1 and 2 * steps[-1].samples < steps[-2].samples + 2 else steps[-1:]
    first, last, seconds = recent[0].first, recent[-1].last, recent[-1].last_time - recent[0].first_time
    mean = sum(s.total for s in recent) / sum(s.samples for s in recent)
    climb, rise = 2 * min(last - mean, mean - first), last - first
    if climb <= 0 or seconds == 0:
        return 0
    cleanness = rise / (2 * (max(s.most for s in recent) - min(s.least for s in recent)) - rise)
    return climb * cleanness * (climb / rise) ** 2 * (steps[-1].last_time - steps[0].first_time) / seconds


def rise_at_steady_pace(steps: Sequence[Step]) -> float:
    """The same at the pace of the troughs of its last two thirds, without their largest jump."""
    early = len(steps) // 3
    troughs = [step.least for step in steps[early:]]
    if len(troughs) < 3:
        return 0
    jump = max(0, *(after - before for before, after in zip(troughs, troughs[1:])))
    return (troughs[-1] - troughs[0] - jump) * len(steps) / (len(troughs) - 2)


def leak_score(steps: Sequence[Step]) -> float:
    rise = float(steps[-1].last - steps[0].first)
    if rise <= 0:
        return rise
    lasting = lasting_rise(steps, rise)
    pace = lasting and min(1, max(0, rise_at_present_pace(steps), rise_at_steady_pace(steps)) / lasting)
    # Among those that are no leak, the greater rise comes first.
    return lasting * pace**2 + 1e-6 * rise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", help="of `fleetprof export --format parquet`")
    parser.add_argument("--limit", type=int, default=10)
    args = parser.parse_args()
    spark = SparkSession.builder.appName("fleetprof leaks").getOrCreate()
    for table in ("gpu_memory", "session"):
        spark.read.parquet(f"{args.directory}/{table}").createOrReplaceTempView(table)
    spark.udf.register("leak_score", leak_score, "double")
    for row in spark.sql(RANKING).limit(args.limit).collect():
        print(json.dumps(row.asDict()))


if __name__ == "__main__":
    main()
