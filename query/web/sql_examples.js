// Queries on the fleet tables to start from.

export const EXAMPLES = [
  {
    title: 'Who leaks GPU memory',
    sql: `SELECT device, process, pid, round(regr_slope(mb, time) * 3600) AS mb_per_hour
FROM (SELECT device, process, pid, time, sum(bytes) / 1e6 AS mb FROM gpu_memory GROUP BY ALL)
GROUP BY ALL
HAVING max(time) - min(time) > 600 AND mb_per_hour > 0 AND regr_r2(mb, time) > 0.7
ORDER BY mb_per_hour DESC LIMIT 20`,
  },
  {
    title: 'p95 of GPU memory by program and build',
    sql: `SELECT program, labels['build'] AS build, round(quantile_cont(bytes, 0.95) / 1e6) AS p95_mb
FROM gpu_memory GROUP BY ALL ORDER BY program, build`,
  },
  {
    title: 'Log errors in the minute before a spike',
    sql: `WITH spikes AS (
  SELECT device, time AS spike FROM counter WHERE name = 'gpu.memory.used'
  QUALIFY value > 1.5 * lag(value) OVER (PARTITION BY device, track_labels ORDER BY time))
SELECT tag, message, count(DISTINCT (device, spike)) AS spikes
FROM spikes JOIN log_line USING (device)
WHERE level IN ('E', 'F') AND time BETWEEN spike - 60 AND spike
GROUP BY ALL ORDER BY spikes DESC LIMIT 20`,
  },
  {
    title: 'GPUs that hold memory and do no work',
    sql: `WITH means AS (
  SELECT device, name, track_labels AS gpu, sum(value * held) / sum(held) AS mean
  FROM counter WHERE name IN ('gpu.memory.used', 'gpu.utilisation') GROUP BY ALL)
SELECT device, used.gpu, round(used.mean / 1e6) AS mb, round(busy.mean, 1) AS percent
FROM means used JOIN means busy USING (device)
WHERE used.name = 'gpu.memory.used' AND busy.name = 'gpu.utilisation' AND coalesce(busy.gpu = used.gpu, true)
  AND used.mean > 1e9 AND busy.mean < 5
ORDER BY mb DESC LIMIT 20`,
  },
  {
    title: 'GPU memory over time, by build',
    sql: `SELECT time_bucket(INTERVAL 5 MINUTE, utc) AS utc, labels['build'] AS build, round(avg(value) / 1e6) AS mb
FROM counter WHERE name = 'gpu.memory.used' GROUP BY ALL ORDER BY ALL`,
  },
  {
    title: 'Most common errors in logs',
    sql: `SELECT tag, message, count(*) AS lines, count(DISTINCT device) AS devices
FROM log_line WHERE level IN ('E', 'F') GROUP BY ALL ORDER BY lines DESC LIMIT 20`,
  },
  {
    title: 'Slowest slices',
    sql: `SELECT device, process, thread, name, duration
FROM slice ORDER BY duration DESC NULLS LAST LIMIT 20`,
  },
  {
    title: 'CPU time by thread',
    sql: `SELECT device, thread, tid, round(sum(duration) * 1000, 1) AS cpu_ms
FROM sched WHERE tid != 0 GROUP BY ALL ORDER BY cpu_ms DESC NULLS LAST LIMIT 20`,
  },
];
