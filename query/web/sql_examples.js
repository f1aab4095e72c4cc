// Queries to start from. `sql` runs on each session, and `reduce` on all of their rows.

export const EXAMPLES = [
  {
    title: 'Peak GPU memory by process',
    sql: `SELECT process, pid, max(bytes) AS peak
FROM (SELECT process, pid, sum(bytes) AS bytes FROM gpu_memory GROUP BY time, pid)
GROUP BY pid`,
    reduce: `SELECT device, process, pid, max(peak) / 1048576 AS peak_mib
FROM results GROUP BY device, process, pid ORDER BY peak_mib DESC LIMIT 20`,
  },
  {
    title: 'Busiest GPUs',
    sql: `SELECT sum(value) AS total, count(*) AS samples
FROM counter WHERE name = 'gpu.utilisation'`,
    reduce: `SELECT device, round(1.0 * sum(total) / sum(samples), 1) AS mean_percent
FROM results GROUP BY device ORDER BY mean_percent DESC LIMIT 20`,
  },
  {
    title: 'Slowest slices',
    sql: `SELECT name, process, thread, duration
FROM slice ORDER BY duration DESC LIMIT 20`,
    reduce: 'SELECT * FROM results ORDER BY duration DESC LIMIT 20',
  },
  {
    title: 'Most common errors in logs',
    sql: `SELECT tag, message, count(*) AS lines
FROM log_line WHERE level IN ('E', 'F') GROUP BY tag, message`,
    reduce: `SELECT tag, message, sum(lines) AS lines, count(DISTINCT device) AS devices
FROM results GROUP BY tag, message ORDER BY lines DESC LIMIT 20`,
  },
  {
    title: 'CPU time by thread',
    sql: `SELECT name, sum(dur) AS ns
FROM sched_slice JOIN thread USING (itid) WHERE itid != 0 GROUP BY name`,
    reduce: `SELECT name, round(sum(ns) / 1e6, 1) AS cpu_ms
FROM results GROUP BY name ORDER BY cpu_ms DESC LIMIT 20`,
  },
];
