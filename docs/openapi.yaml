# tests/e2e/test_openapi.py holds this file and the server together.
openapi: 3.1.0
info:
  title: fleetprof
  version: '1'
  description: >-
    The routes of `serve` and `query`. A `worker` has them too, but answers from its own store alone. api.md has
    examples. security.md has the role that each route needs on a server with tokens, and the limits; a refusal is a
    `Failure`.
servers: [{url: 'http://localhost:9470'}]
security: [{}, {token: []}]
paths:
  /api/v1:
    get:
      operationId: listRoutes
      summary: 'The version, and the routes'
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [version, routes]
                properties:
                  version: {type: string}
                  routes:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [method, path, parameters]
                      properties:
                        method: {type: string, enum: [GET, POST]}
                        path: {type: string}
                        parameters: {type: array, items: {type: string}}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/devices:
    get:
      operationId: listDevices
      summary: 'Devices, with their state and current gauges'
      parameters:
        - {$ref: '#/components/parameters/device'}
        - {$ref: '#/components/parameters/label'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/after'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [devices, next, complete, as_of, missing, warnings]
                properties:
                  devices: {type: array, items: {$ref: '#/components/schemas/Device'}}
                  next: {$ref: '#/components/schemas/Next'}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/sessions:
    get:
      operationId: listSessions
      summary: Sessions
      parameters:
        - {$ref: '#/components/parameters/device'}
        - {$ref: '#/components/parameters/label'}
        - {$ref: '#/components/parameters/from'}
        - {$ref: '#/components/parameters/to'}
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/after'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [sessions, next, complete, as_of, missing, warnings]
                properties:
                  sessions: {type: array, items: {$ref: '#/components/schemas/Session'}}
                  next: {$ref: '#/components/schemas/Next'}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  '/api/v1/sessions/{id}':
    get:
      operationId: getSession
      summary: One session
      parameters:
        - {name: id, in: path, required: true, description: '`ID` or `ID@INSTANCE`.', schema: {type: string}}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema: &session
                type: object
                additionalProperties: false
                required:
                  [id, instance, device, labels, boot, state, start, end, records, bytes, stored_bytes, anchor,
                   unix_offset_ns, first_received, last_received, plugins, rows, losses, gaps, damage, sources, parts,
                   complete, as_of, missing, warnings]
                properties:
                  id: {$ref: '#/components/schemas/Session/properties/id'}
                  instance: {$ref: '#/components/schemas/Session/properties/instance'}
                  device: {$ref: '#/components/schemas/Session/properties/device'}
                  labels: {$ref: '#/components/schemas/Labels'}
                  boot: {$ref: '#/components/schemas/Session/properties/boot'}
                  state: {$ref: '#/components/schemas/SessionState'}
                  start: {$ref: '#/components/schemas/Session/properties/start'}
                  end: {$ref: '#/components/schemas/Session/properties/end'}
                  records: {$ref: '#/components/schemas/Session/properties/records'}
                  bytes: {$ref: '#/components/schemas/Session/properties/bytes'}
                  stored_bytes: {$ref: '#/components/schemas/Session/properties/stored_bytes'}
                  anchor: {$ref: '#/components/schemas/Session/properties/anchor'}
                  unix_offset_ns: {$ref: '#/components/schemas/Session/properties/unix_offset_ns'}
                  first_received: {$ref: '#/components/schemas/Time'}
                  last_received: {$ref: '#/components/schemas/Time'}
                  plugins: {$ref: '#/components/schemas/Counts'}
                  rows: {$ref: '#/components/schemas/Counts'}
                  losses: {$ref: '#/components/schemas/Counts'}
                  gaps: {$ref: '#/components/schemas/Ranges'}
                  damage: {$ref: '#/components/schemas/Session/properties/damage'}
                  sources: {$ref: '#/components/schemas/Session/properties/sources'}
                  parts: {$ref: '#/components/schemas/Session/properties/parts'}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/counters:
    get:
      operationId: listCounters
      summary: 'Tracks, with a summary of their samples'
      parameters:
        - {name: name, in: query, description: Only tracks of this name., schema: {type: string}}
        - name: limit
          in: query
          description: The size of a page.
          schema: {type: integer, minimum: 1, maximum: 1000000, default: 10000}
        - {$ref: '#/components/parameters/after'}
        - {$ref: '#/components/parameters/pid'}
        - {$ref: '#/components/parameters/process'}
        - {$ref: '#/components/parameters/program'}
        - {$ref: '#/components/parameters/gpu'}
        - {$ref: '#/components/parameters/match'}
        - {$ref: '#/components/parameters/session'}
        - {$ref: '#/components/parameters/device'}
        - {$ref: '#/components/parameters/label'}
        - {$ref: '#/components/parameters/from'}
        - {$ref: '#/components/parameters/to'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [counters, next, complete, as_of, missing, warnings]
                properties:
                  counters: {type: array, items: {$ref: '#/components/schemas/Counter'}}
                  next: {$ref: '#/components/schemas/Next'}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/counters/names:
    get:
      operationId: listCounterNames
      summary: 'The names of tracks, with their units'
      parameters:
        - {$ref: '#/components/parameters/session'}
        - {$ref: '#/components/parameters/device'}
        - {$ref: '#/components/parameters/label'}
        - {$ref: '#/components/parameters/from'}
        - {$ref: '#/components/parameters/to'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [names, complete, as_of, missing, warnings]
                properties:
                  names:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [name, unit]
                      properties: {name: {type: string}, unit: {type: string}}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/counters/series:
    get:
      operationId: getSeries
      summary: 'The samples of tracks, across sessions'
      parameters:
        - {name: name, in: query, required: true, description: The track's name., schema: {type: string}}
        - {$ref: '#/components/parameters/top'}
        - {$ref: '#/components/parameters/step'}
        - {$ref: '#/components/parameters/agg'}
        - {$ref: '#/components/parameters/pid'}
        - {$ref: '#/components/parameters/process'}
        - {$ref: '#/components/parameters/program'}
        - {$ref: '#/components/parameters/gpu'}
        - {$ref: '#/components/parameters/match'}
        - {$ref: '#/components/parameters/session'}
        - {$ref: '#/components/parameters/device'}
        - {$ref: '#/components/parameters/label'}
        - {$ref: '#/components/parameters/from'}
        - {$ref: '#/components/parameters/to'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [series, complete, as_of, missing, warnings]
                properties:
                  series: {$ref: '#/components/schemas/SeriesList'}
                  other: {$ref: '#/components/schemas/SeriesList'}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/gpu/memory:
    get:
      operationId: getGpuMemory
      summary: 'GPU memory in bytes, largest peak first, and each device''s total'
      parameters:
        - name: by
          in: query
          description: What makes a series.
          schema: {type: string, enum: [process, gpu, window], default: process}
        - {$ref: '#/components/parameters/top'}
        - {$ref: '#/components/parameters/step'}
        - {$ref: '#/components/parameters/agg'}
        - {$ref: '#/components/parameters/pid'}
        - {$ref: '#/components/parameters/process'}
        - {$ref: '#/components/parameters/program'}
        - {$ref: '#/components/parameters/gpu'}
        - {$ref: '#/components/parameters/match'}
        - {$ref: '#/components/parameters/session'}
        - {$ref: '#/components/parameters/device'}
        - {$ref: '#/components/parameters/label'}
        - {$ref: '#/components/parameters/from'}
        - {$ref: '#/components/parameters/to'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [series, other, totals, complete, as_of, missing, warnings]
                properties:
                  series: {$ref: '#/components/schemas/SeriesList'}
                  other: {$ref: '#/components/schemas/SeriesList'}
                  totals: {$ref: '#/components/schemas/SeriesList'}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/top:
    get:
      operationId: getTop
      summary: 'Processes or devices, ranked by a counter or by its growth'
      parameters:
        - {name: name, in: query, description: 'The track''s name; by default, GPU memory.', schema: {type: string}}
        - name: by
          in: query
          description: What is ranked.
          schema: {type: string, enum: [process, program, device, series], default: process}
        - name: rank
          in: query
          description: The figure to rank by.
          schema: {type: string, enum: [max, last, mean, growth, rate, now], default: max}
        - {name: lowest, in: query, description: The lowest first., schema: {type: boolean, default: false}}
        - name: group
          in: query
          description: 'A session label. Gives the means for each of its values, as to compare builds.'
          schema: {type: string}
        - name: limit
          in: query
          description: How many to give.
          schema: {type: integer, minimum: 1, maximum: 1000000, default: 10}
        - {$ref: '#/components/parameters/pid'}
        - {$ref: '#/components/parameters/process'}
        - {$ref: '#/components/parameters/program'}
        - {$ref: '#/components/parameters/gpu'}
        - {$ref: '#/components/parameters/match'}
        - {$ref: '#/components/parameters/session'}
        - {$ref: '#/components/parameters/device'}
        - {$ref: '#/components/parameters/label'}
        - {$ref: '#/components/parameters/from'}
        - {$ref: '#/components/parameters/to'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [name, unit, top, complete, as_of, missing, warnings]
                properties:
                  name: {type: string}
                  unit: {type: string}
                  top: {type: array, items: {$ref: '#/components/schemas/Ranked'}}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/compare:
    get:
      operationId: compare
      summary: 'A counter in two builds or times, worst first'
      parameters:
        - {name: name, in: query, description: 'The track''s name; by default, GPU memory.', schema: {type: string}}
        - {name: by, in: query, description: What a row is., schema: {type: string, enum: [program, device], default: program}}
        - {name: figure, in: query, description: What is taken of each device., schema: {type: string, enum: [mean, max], default: mean}}
        - {name: lower_is_worse, in: query, description: As for a frame rate., schema: {type: boolean, default: false}}
        - name: baseline
          in: query
          description: 'The baseline''s labels, in place of those of the same keys.'
          schema: {type: array, items: {type: string}}
        - {name: baseline_device, in: query, description: Its devices., schema: {type: array, items: {type: string}}}
        - {name: baseline_from, in: query, description: Its start., schema: {type: string}}
        - {name: baseline_to, in: query, description: 'Its end; by default, from.', schema: {type: string}}
        - {$ref: '#/components/parameters/process'}
        - {$ref: '#/components/parameters/program'}
        - {$ref: '#/components/parameters/gpu'}
        - {$ref: '#/components/parameters/match'}
        - {$ref: '#/components/parameters/device'}
        - {$ref: '#/components/parameters/label'}
        - {$ref: '#/components/parameters/from'}
        - {$ref: '#/components/parameters/to'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [name, comparison, complete, as_of, missing, warnings]
                properties:
                  name: {type: string}
                  comparison:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [program, unit, baseline, baseline_devices, value, devices, change, low, high, is_worse]
                      properties:
                        program: {type: [string, 'null']}
                        unit: {type: string}
                        baseline: {type: [number, 'null'], description: The mean over its devices.}
                        baseline_devices: {type: integer}
                        value: {type: [number, 'null']}
                        devices: {type: integer}
                        change: {type: [number, 'null'], description: As a share of the baseline.}
                        low: {type: [number, 'null'], description: Of its confidence interval.}
                        high: {type: [number, 'null']}
                        is_worse: {type: boolean, description: The whole interval is on the worse side.}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/processes:
    get:
      operationId: listProcesses
      summary: 'What each running process uses: the greatest by GPU memory, CPU and memory'
      parameters:
        - name: limit
          in: query
          description: How many to give.
          schema: {type: integer, minimum: 1, maximum: 1000000, default: 20}
        - {$ref: '#/components/parameters/session'}
        - {$ref: '#/components/parameters/device'}
        - {$ref: '#/components/parameters/label'}
        - {$ref: '#/components/parameters/from'}
        - {$ref: '#/components/parameters/to'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [processes, complete, as_of, missing, warnings]
                properties:
                  processes:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [device, labels, time, cpu_percent, memory_bytes, gpu_memory_bytes]
                      properties:
                        device: {type: string}
                        labels: {$ref: '#/components/schemas/Labels'}
                        time: {$ref: '#/components/schemas/Time'}
                        cpu_percent: {type: [number, 'null'], description: Of all cores.}
                        memory_bytes: {type: [number, 'null'], description: Resident.}
                        gpu_memory_bytes: {type: [number, 'null']}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/sql:
    post:
      operationId: runSql
      summary: 'SQL over the fleet, or on sessions'
      description: >-
        The answer streams. A query that fails after its first row has status 200, with `error` and `complete: false`.
        CSV and Parquet cannot say so: they have an error's status instead, or are cut off. Parquet is for the fleet
        tables, and has no limit on rows. Closing the connection cancels the query.
      parameters:
        - name: format
          in: query
          description: The answer's format.
          schema: {type: string, enum: [json, jsonl, csv, parquet], default: json}
        - {$ref: '#/components/parameters/wait'}
      requestBody:
        required: true
        description: The query.
        content: {application/json: {schema: {$ref: '#/components/schemas/SqlRequest'}}}
      responses:
        '200':
          description: >-
            The rows. JSON Lines has an object with the columns, an array for each row, and an object with the rest.
          content:
            application/json: {schema: {$ref: '#/components/schemas/SqlAnswer'}}
            application/jsonl: {}
            application/vnd.apache.parquet: {}
            text/csv: {schema: {type: string}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        '504': {$ref: '#/components/responses/TimedOut'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/schema:
    get:
      operationId: getSchema
      summary: 'The SQL tables and views, and the meaning of each loss'
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [fleet_tables, tables, losses]
                properties:
                  fleet_tables:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [name, doc, columns]
                      properties:
                        name: {type: string}
                        doc: {type: string}
                        columns:
                          type: array
                          items:
                            type: object
                            additionalProperties: false
                            required: [name, type, doc]
                            properties: {name: {type: string}, type: {type: string}, doc: {type: string}}
                  tables:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [name, doc, is_view, columns]
                      properties:
                        name: {type: string}
                        doc: {type: string}
                        is_view: {type: boolean}
                        columns:
                          type: array
                          items:
                            type: object
                            additionalProperties: false
                            required: [name, doc]
                            properties: {name: {type: string}, doc: {type: string}}
                  losses: {type: object, additionalProperties: {type: string}}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/profile:
    get:
      operationId: getProfile
      summary: 'Stacks, merged over the chosen sessions'
      parameters:
        - name: type
          in: query
          description: 'The kind of stacks, such as `slices` or `native_live`; by default, the first that there is.'
          schema: {type: string}
        - {$ref: '#/components/parameters/pid'}
        - {$ref: '#/components/parameters/process'}
        - name: format
          in: query
          description: The answer's format.
          schema: {type: string, enum: [json, folded, pprof], default: json}
        - {name: timeout, in: query, description: At most 30m., schema: {type: string, default: 1m}}
        - {$ref: '#/components/parameters/session'}
        - {$ref: '#/components/parameters/device'}
        - {$ref: '#/components/parameters/label'}
        - {$ref: '#/components/parameters/from'}
        - {$ref: '#/components/parameters/to'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: 'JSON, folded stacks, or a pprof file.'
          headers: {Fleetprof-Coverage: {$ref: '#/components/headers/Coverage'}}
          content:
            application/json: {schema: {$ref: '#/components/schemas/Profile'}}
            text/plain: {schema: {type: string}}
            application/gzip: {}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        '504': {$ref: '#/components/responses/TimedOut'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/timeline/lanes:
    get:
      operationId: listLanes
      summary: The lanes of one device's or session's timeline
      parameters:
        - {name: timeout, in: query, description: At most 30m., schema: {type: string, default: 1m}}
        - {$ref: '#/components/parameters/session'}
        - {$ref: '#/components/parameters/device'}
        - {$ref: '#/components/parameters/label'}
        - {$ref: '#/components/parameters/from'}
        - {$ref: '#/components/parameters/to'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: Those that have a row in the range; at most 20,000 of a kind.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [lanes, recorded, complete, as_of, missing, warnings]
                properties:
                  lanes:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [id, kind, rows, levels]
                      properties:
                        id: {type: string}
                        kind:
                          type: string
                          enum: [cpu, state, slice, app, task, frame, log]
                          description: '`app` has the slices of an SDK, and `task` those of an accelerator.'
                        rows: {type: integer, description: Without the idle task and sleep.}
                        levels: {type: integer, description: 1 for a lane whose rows are stacked by their times.}
                        cpu: {type: string}
                        level: {type: string}
                        pid: {type: string}
                        process: {type: string, description: 'Its name; or the last three, if it had several.'}
                        tid: {type: string}
                        thread: {type: string}
                        track: {type: string}
                  recorded:
                    type: array
                    description: The start and end of each stretch of time that has sessions.
                    items: {type: array, minItems: 2, maxItems: 2, items: {$ref: '#/components/schemas/Time'}}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        '504': {$ref: '#/components/responses/TimedOut'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/timeline/marks:
    get:
      operationId: getMarks
      summary: What a screen can show of some lanes
      parameters:
        - name: lane
          in: query
          required: true
          description: The id of one; up to 100.
          schema: {type: array, items: {type: string}}
        - name: pixels
          in: query
          description: 'Of the rows of a level that start in one pixel, only the longest is given.'
          schema: {type: integer, minimum: 1, maximum: 4000, default: 1000}
        - {name: from, in: query, required: true, description: As elsewhere., schema: {type: string}}
        - {name: to, in: query, required: true, description: As elsewhere., schema: {type: string}}
        - {name: timeout, in: query, description: At most 30m., schema: {type: string, default: 1m}}
        - {$ref: '#/components/parameters/session'}
        - {$ref: '#/components/parameters/device'}
        - {$ref: '#/components/parameters/label'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: The lanes in the order asked for.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [from, lanes, complete, as_of, missing, warnings]
                properties:
                  from: {$ref: '#/components/schemas/Time'}
                  lanes:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [id, names, marks]
                      properties:
                        id: {type: string}
                        names: {type: array, description: Cut to 200 bytes., items: {type: string}}
                        marks:
                          type: array
                          items:
                            type: array
                            description: >-
                              Its start in ns after `from`, its length in ns, its level, a place in `names`, how many
                              rows it stands for, and 1 if it never ended and so lasts as long as its session.
                            minItems: 6
                            maxItems: 6
                            items: {type: integer}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        '504': {$ref: '#/components/responses/TimedOut'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/export:
    get:
      operationId: exportSession
      summary: A session as a file; or for perfetto, the sessions of one device
      parameters:
        - {$ref: '#/components/parameters/session'}
        - {$ref: '#/components/parameters/device'}
        - {$ref: '#/components/parameters/label'}
        - {$ref: '#/components/parameters/from'}
        - {$ref: '#/components/parameters/to'}
        - name: format
          in: query
          required: true
          description: The file's format.
          schema: {type: string, enum: [sqlite, perfetto, pprof, csv, json]}
        - name: table
          in: query
          description: 'For csv and json. By default csv has `counter`, and json has every table.'
          schema: {type: string}
        - name: type
          in: query
          description: >-
            For pprof. The kind of stacks, such as `slices` or `native_live`; by default, the first that there is.
          schema: {type: string}
        - name: part
          in: query
          description: One part of a session that went on after it was sealed. Not for pprof.
          schema: {type: integer, minimum: 1}
        - name: timeout
          in: query
          description: 'At most 30m; by default 10m, and 1m for pprof.'
          schema: {type: string}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: 'The file. JSON is one table, or an object of tables by name.'
          headers: {Fleetprof-Coverage: {$ref: '#/components/headers/Coverage'}}
          content:
            application/vnd.sqlite3: {}
            application/octet-stream: {}
            application/gzip: {}
            text/csv: {schema: {type: string}}
            application/json:
              schema:
                oneOf:
                  - {$ref: '#/components/schemas/Rows'}
                  - {type: object, additionalProperties: {$ref: '#/components/schemas/Rows'}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        '504': {$ref: '#/components/responses/TimedOut'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/captures:
    post:
      operationId: publishCapture
      summary: Publishes a capture file
      parameters:
        - {name: file, in: query, description: The file's name., schema: {type: string, default: capture}}
        - name: session
          in: query
          description: 'The session''s id; by default, from the file''s name.'
          schema: {type: string}
        - {name: device, in: query, description: The device's name., schema: {type: string, default: unknown}}
        - name: label
          in: query
          description: 'The session''s labels, as KEY=VALUE.'
          schema: {type: array, items: {type: string}}
      requestBody: {required: true, description: 'The file, of at most 4 GiB.', content: {application/octet-stream: {}}}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [session, device, segments, bytes, damage, complete, as_of, missing, warnings]
                properties:
                  session: {type: string, description: '`ID@INSTANCE`.'}
                  device: {type: string}
                  segments: {type: integer}
                  bytes: {type: integer}
                  damage: {type: array, items: {$ref: '#/components/schemas/Damage'}}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/records:
    post:
      operationId: appendRecords
      summary: 'Appends records, all or none, and answers once they are durable'
      parameters:
        - name: Content-Encoding
          in: header
          description: If the body is packed.
          schema: {type: string, enum: [zstd]}
      requestBody:
        required: true
        description: 'A RecordBatch, as in formats.md, of at most 16 MiB and 65,536 records.'
        content: {application/x-protobuf: {}}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [accepted]
                properties: {accepted: {type: integer}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /ingest:
    post:
      operationId: ingestProfile
      summary: 'Takes a profile from one of Pyroscope''s SDKs, and answers once it is durable'
      parameters:
        - name: name
          in: query
          required: true
          description: 'The application and its labels, like `api{build=42}`.'
          schema: {type: string}
        - {name: format, in: query, description: '`pprof`. A form needs none.', schema: {type: string}}
        - {name: from, in: query, description: &ignored 'Ignored; the profile itself says it.', schema: {type: string}}
        - {name: until, in: query, description: *ignored, schema: {type: string}}
        - {name: sampleRate, in: query, description: *ignored, schema: {type: string}}
        - {name: spyName, in: query, description: *ignored, schema: {type: string}}
        - {name: units, in: query, description: *ignored, schema: {type: string}}
        - {name: aggregationType, in: query, description: *ignored, schema: {type: string}}
      requestBody:
        required: true
        description: 'A pprof profile, or a form with one as its part `profile`.'
        content: {application/octet-stream: {}, multipart/form-data: {}}
      responses:
        '200': {description: It is stored., content: {text/plain: {}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /push.v1.PusherService/Push:
    post:
      operationId: pushProfiles
      summary: 'The same, for Pyroscope''s newer SDKs'
      requestBody:
        required: true
        description: 'Pyroscope''s PushRequest, perhaps gzipped, of at most 1,000 profiles.'
        content: {application/proto: {}}
      responses:
        '200': {description: They are stored., content: {application/proto: {}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/receipt:
    get:
      operationId: getReceipt
      summary: 'One session, for the producer that has sent it and may not read'
      parameters:
        - {name: session, in: query, required: true, description: '`ID@INSTANCE`.', schema: {type: string}}
        - {name: any_id, in: query, description: 'If there is none of that id, one of that instance.', schema: {type: boolean}}
        - {name: wait, in: query, description: 'As elsewhere, but it waits 2 s at most.', schema: {type: string}}
      responses:
        '200':
          description: The answer.
          content: {application/json: {schema: *session}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/token:
    get:
      operationId: describeToken
      summary: 'What the request''s token may do; on a server without tokens, what its user may'
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [roles, device]
                properties:
                  roles: {type: array, items: {type: string, enum: [ingest, read, admin]}}
                  device: {type: [string, 'null'], description: That it is tied to.}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/rejected:
    get:
      operationId: listRejected
      summary: Log messages that were no record
      parameters:
        - {$ref: '#/components/parameters/limit'}
        - {$ref: '#/components/parameters/after'}
        - {$ref: '#/components/parameters/wait'}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [rejected, next, complete, as_of, missing, warnings]
                properties:
                  rejected:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [partition, offset, received, bytes, reason]
                      properties:
                        partition: {type: integer}
                        offset: {type: integer}
                        received: {$ref: '#/components/schemas/Time'}
                        bytes: {type: integer}
                        reason: {type: string}
                  next: {$ref: '#/components/schemas/Next'}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  '/api/v1/rejected/{partition}/{offset}':
    get:
      operationId: getRejected
      summary: One rejected message
      parameters:
        - {name: partition, in: path, required: true, description: Its partition., schema: {type: integer, minimum: 0}}
        - {name: offset, in: path, required: true, description: Its offset., schema: {type: integer, minimum: 0}}
      responses:
        '200': {description: Its bytes., content: {application/octet-stream: {}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/status:
    get:
      operationId: getStatus
      summary: Workers and partitions; `missing` says what needs attention
      parameters:
        - name: quick
          in: query
          description: 'Reads no catalog, and so finds no lost sessions.'
          schema: {type: boolean, default: false}
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [workers, partitions, complete, as_of, missing, warnings]
                properties:
                  workers: {type: array, items: {$ref: '#/components/schemas/Worker'}}
                  partitions: {type: array, items: {$ref: '#/components/schemas/Partition'}}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/acknowledge:
    post:
      operationId: acknowledgeLosses
      summary: Accepts the log's losses
      responses:
        '200':
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [acknowledged, complete, as_of, missing, warnings]
                properties:
                  acknowledged: {type: integer}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/delete:
    post:
      operationId: deleteSessions
      summary: Removes sessions from every replica
      parameters:
        - {name: session, in: query, description: '`ID` for all its instances, or `ID@INSTANCE`.', schema: {type: string}}
        - {name: device, in: query, description: Sessions of this device., schema: {type: string}}
        - {$ref: '#/components/parameters/label'}
        - name: missing
          in: query
          description: Only those that no store holds whole any more.
          schema: {type: boolean, default: false}
        - {name: dry_run, in: query, description: Only lists them., schema: {type: boolean, default: false}}
        - name: wait
          in: query
          description: 'How long workers may take to read the log, before and after; at most 2m.'
          schema: {type: string, default: 30s}
      responses:
        '200':
          description: The sessions. `missing` names the workers that have not finished.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [sessions, complete, as_of, missing, warnings]
                properties:
                  sessions:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [id, instance, device]
                      properties: {id: {type: string}, instance: {type: string}, device: {type: string}}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/relabel:
    post:
      operationId: relabelSession
      summary: Gives a finished capture that was published another device or other labels
      parameters:
        - {name: session, in: query, required: true, description: '`ID` or `ID@INSTANCE`.', schema: {type: string}}
        - {name: device, in: query, description: Its new device., schema: {type: string}}
        - name: label
          in: query
          description: 'KEY=VALUE. If any is given, they replace all that it has.'
          schema: {type: array, items: {type: string}}
      responses:
        '200':
          description: The session.
          content:
            application/json:
              schema: *session
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/check:
    get:
      operationId: checkStores
      summary: Reads all that is stored, and names what is damaged
      responses:
        '200':
          description: What each store found. `missing` names the workers that did not answer.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [stores, complete, as_of, missing, warnings]
                properties:
                  stores:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [name, parts, bytes, damaged_sessions, other_damage]
                      properties:
                        name: {type: string}
                        parts: {type: integer}
                        bytes: {type: integer}
                        damaged_sessions:
                          type: array
                          items:
                            type: object
                            additionalProperties: false
                            required: [id, instance, device, reason]
                            properties:
                              {id: {type: string}, instance: {type: string}, device: {type: string}, reason: {type: string}}
                        other_damage: {type: array, items: {type: string}}
                  complete: {$ref: '#/components/schemas/Complete'}
                  as_of: {$ref: '#/components/schemas/Time'}
                  missing: {$ref: '#/components/schemas/Missing'}
                  warnings: {$ref: '#/components/schemas/Warnings'}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/backup:
    get:
      operationId: backUp
      summary: The data directory of `serve` or of a worker, as it is now
      responses:
        '200':
          description: A file for `fleetprof restore`.
          content: {application/x-tar: {}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /api/v1/read:
    post:
      operationId: remoteRead
      summary: Prometheus's remote read
      parameters:
        - name: partial
          in: query
          description: 'Answers with what there is, where an incomplete answer would be an error.'
          schema: {type: boolean, default: false}
        - {$ref: '#/components/parameters/wait'}
      requestBody:
        required: true
        description: 'A ReadRequest of at most 1 MiB, packed with Snappy.'
        content: {application/x-protobuf: {}}
      responses:
        '200': {description: 'A ReadResponse, packed with Snappy.', content: {application/x-protobuf: {}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /metrics:
    get:
      operationId: getMetrics
      summary: 'Metrics, as in prometheus.md'
      responses:
        '200': {description: Prometheus's text format., content: {text/plain: {schema: {type: string}}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process is alive
      responses:
        '200': {description: It is., content: {text/plain: {schema: {type: string}}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether it can read the log and write the store
      responses:
        '200': {description: It can., content: {text/plain: {schema: {type: string}}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /:
    get:
      operationId: getPage
      summary: The web page
      responses:
        '200': {description: The page., content: {text/html: {schema: {type: string}}}}
        '400': {$ref: '#/components/responses/BadRequest'}
        default: {$ref: '#/components/responses/Failure'}
  '/static/{file}':
    get:
      operationId: getPageFile
      summary: A file of the web page
      parameters: [{name: file, in: path, required: true, description: Its name., schema: {type: string}}]
      responses:
        '200':
          description: The file.
          content:
            text/javascript: {schema: {type: string}}
            text/css: {schema: {type: string}}
            text/html: {schema: {type: string}}
            image/svg+xml: {schema: {type: string}}
        '400': {$ref: '#/components/responses/BadRequest'}
        '404': {$ref: '#/components/responses/NotFound'}
        default: {$ref: '#/components/responses/Failure'}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    session: {name: session, in: query, description: '`ID` or `ID@INSTANCE`.', schema: {type: string}}
    device:
      name: device
      in: query
      description: 'Sessions of any of these devices: names or globs, which exclude if they start with !=.'
      schema: {type: array, items: {type: string}}
    label:
      name: label
      in: query
      description: 'Sessions with each of these labels, as KEY=GLOB or KEY!=GLOB. Of several values of one key, any will do.'
      schema: {type: array, items: {type: string}}
    from:
      name: from
      in: query
      description: 'Unix seconds, RFC 3339, `now`, or a time ago such as `-1h`. Included.'
      schema: {type: string}
    to:
      name: to
      in: query
      description: 'Unix seconds, RFC 3339, `now`, or a time ago such as `-1h`. Included.'
      schema: {type: string}
    wait:
      name: wait
      in: query
      description: How long workers may take to catch up with the log; at most 2m.
      schema: {type: string, default: 2s}
    after: {name: after, in: query, description: The `next` of the page before., schema: {type: string}}
    limit:
      name: limit
      in: query
      description: The size of a page.
      schema: {type: integer, minimum: 1, maximum: 10000, default: 100}
    pid: {name: pid, in: query, description: Only this process., schema: {type: integer}}
    process: {name: process, in: query, description: 'Only processes of these names, written as for devices.', schema: {type: array, items: {type: string}}}
    program: {name: program, in: query, description: 'Only processes that run this script, module or program.', schema: {type: array, items: {type: string}}}
    gpu: {name: gpu, in: query, description: Only this GPU., schema: {type: string}}
    match:
      name: match
      in: query
      description: Tracks with these labels, written as for sessions.
      schema: {type: array, items: {type: string}}
    step:
      name: step
      in: query
      description: 'The length of a bucket, such as `30s`. Buckets are aligned to the epoch.'
      schema: {type: string}
    agg:
      name: agg
      in: query
      description: 'With step, any of min, max, mean, sum, last, count, peak, rate and slope, joined by commas.'
      schema: {type: string, default: max}
    top:
      name: top
      in: query
      description: 'Keeps this many series, by their peaks, and sums each device''s rest as `other`.'
      schema: {type: integer, minimum: 1, maximum: 1000000}
  headers:
    Coverage:
      description: 'On a file, JSON with complete, as_of, and the first three of missing and of warnings.'
      schema: {type: string}
  responses:
    BadRequest:
      description: A parameter or the body is wrong. An unknown parameter is an error.
      content: {application/json: {schema: {$ref: '#/components/schemas/Failure'}}}
    NotFound:
      description: What was named is not known, or a pprof file would have no stacks.
      content: {application/json: {schema: {$ref: '#/components/schemas/Failure'}}}
    Conflict:
      description: 'The session has several parts and one must be chosen, or workers'' versions differ.'
      content: {application/json: {schema: {$ref: '#/components/schemas/Failure'}}}
    TooLarge:
      description: 'The request or the answer is past a limit of size, rows or memory.'
      content: {application/json: {schema: {$ref: '#/components/schemas/Failure'}}}
    Unavailable:
      description: It may work later.
      content: {application/json: {schema: {$ref: '#/components/schemas/Failure'}}}
    TimedOut:
      description: It ran past its time limit.
      content: {application/json: {schema: {$ref: '#/components/schemas/Failure'}}}
    Failure:
      description: >-
        401 without a known token; 403 for its role, its device or another origin; 405 for a wrong method; 408 for a slow
        request; 429, with Retry-After, for overload; 431 for too many headers; 500 for a fault of the server.
      content: {application/json: {schema: {$ref: '#/components/schemas/Failure'}}}
  schemas:
    Time: {type: number, description: 'Unix seconds, written exactly.'}
    Labels: {type: object, additionalProperties: {type: string}}
    Counts: {type: object, additionalProperties: {type: integer}}
    Complete: {type: boolean, description: True if the answer holds all that the log had acknowledged at as_of.}
    Missing:
      type: array
      items:
        type: object
        additionalProperties: false
        required: [kind, message]
        properties: {kind: {type: string, enum: [log, partition, worker, part, records, rows]}, message: {type: string}}
      description: What an incomplete answer lacks.
    Warnings: {type: array, items: {type: string}}
    Next: {type: [string, 'null'], description: The next page's `after`; null on the last.}
    Error:
      type: object
      additionalProperties: false
      required: [code, message]
      properties: {code: {type: string, examples: [invalid_argument]}, message: {type: string}}
    Device:
      type: object
      additionalProperties: false
      required: [name, labels, last_seen, last_session, state, data_end, current]
      properties:
        name: {type: string}
        labels: {$ref: '#/components/schemas/Labels'}
        last_seen: {$ref: '#/components/schemas/Time'}
        last_session: {type: string}
        state: {type: string, enum: [live, silent, unknown], description: Unknown while lag hides which.}
        data_end: {type: [number, 'null'], description: The time of its newest data.}
        current:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, unit, labels, time, value]
            properties:
              name: {type: string}
              unit: {type: string}
              labels: {$ref: '#/components/schemas/Labels'}
              time: {$ref: '#/components/schemas/Time'}
              value: {type: [number, 'null']}
    SessionState: {type: string, enum: [open, closed, sealed, unknown]}
    Session:
      type: object
      additionalProperties: false
      required:
        [id, instance, device, labels, boot, state, start, end, records, bytes, stored_bytes, anchor, unix_offset_ns,
         first_received, last_received, plugins, rows, losses, gaps, damage, sources, parts]
      properties:
        id: {type: string}
        instance: {type: string}
        device: {type: string}
        labels: {$ref: '#/components/schemas/Labels'}
        boot: {type: [string, 'null']}
        state: {$ref: '#/components/schemas/SessionState'}
        start: {type: [number, 'null'], description: Unix seconds.}
        end: {type: [number, 'null'], description: Unix seconds.}
        records: {type: integer}
        bytes: {type: integer}
        stored_bytes: {type: integer}
        anchor:
          type: string
          enum: [none, snapshot, realtime, receipt, unknown]
          description: What ties its times to Unix time.
        unix_offset_ns: {type: integer, description: 'Added to a time in SQL, gives Unix nanoseconds.'}
        first_received: {$ref: '#/components/schemas/Time'}
        last_received: {$ref: '#/components/schemas/Time'}
        plugins: {$ref: '#/components/schemas/Counts'}
        rows: {$ref: '#/components/schemas/Counts'}
        losses: {$ref: '#/components/schemas/Counts'}
        gaps: {$ref: '#/components/schemas/Ranges'}
        damage: {type: array, items: {$ref: '#/components/schemas/Damage'}}
        sources: {type: array, items: {$ref: '#/components/schemas/Source'}}
        parts: {type: array, items: {$ref: '#/components/schemas/Part'}}
    Ranges:
      type: array
      items: {type: array, items: {type: integer}, minItems: 2, maxItems: 2}
      description: 'Of sequence numbers, each as its first and last.'
    Damage:
      type: object
      additionalProperties: false
      required: [offset, bytes, reason]
      properties: {offset: {type: integer}, bytes: {type: integer}, reason: {type: string}}
    Source:
      type: object
      additionalProperties: false
      required: [name, state, reason, failures]
      properties:
        name: {type: string}
        state: {type: string, enum: [starting, 'on', 'off', failed, hung, unknown]}
        reason: {type: string}
        failures: {type: integer}
    Part:
      type: object
      additionalProperties: false
      required: [state, available, partition, sequences]
      properties:
        state: {$ref: '#/components/schemas/SessionState'}
        available: {type: boolean}
        partition: {type: [integer, 'null'], description: 'Null, and without offsets, if it was imported.'}
        first_offset: {type: integer}
        last_offset: {type: integer}
        sequences: {$ref: '#/components/schemas/Ranges'}
    Counter:
      type: object
      additionalProperties: false
      required: [device, name, unit, labels, start, end, count, min, max, mean, last]
      properties:
        device: {type: string}
        name: {type: string}
        unit: {type: string}
        labels: {$ref: '#/components/schemas/Labels'}
        start: {$ref: '#/components/schemas/Time'}
        end: {$ref: '#/components/schemas/Time'}
        count: {type: integer}
        min: {type: [number, 'null']}
        max: {type: [number, 'null']}
        mean: {type: [number, 'null']}
        last: {type: [number, 'null']}
    SeriesList:
      type: array
      items:
        type: object
        additionalProperties: false
        required: [device, name, unit, labels, points]
        properties:
          device: {type: string}
          name: {type: string}
          unit: {type: string}
          labels: {$ref: '#/components/schemas/Labels'}
          points:
            type: array
            items: {type: array, items: {type: [number, 'null']}, minItems: 2}
            description: 'Each is a time, and a value for each aggregate.'
    Ranked:
      type: object
      additionalProperties: false
      required: [labels, value, last, max, mean, growth, rate, now, start, end]
      properties:
        device: {type: string, description: Absent with group.}
        members: {type: integer, description: 'With group, how many series the figures are the means of.'}
        labels: {$ref: '#/components/schemas/Labels'}
        value: {type: [number, 'null'], description: The figure that it is ranked by.}
        last: {type: [number, 'null']}
        max: {type: [number, 'null']}
        mean: {type: [number, 'null']}
        growth: {type: [number, 'null'], description: The last value less the first.}
        rate: {type: [number, 'null'], description: That for each second between them.}
        now: {type: [number, 'null'], description: 'The last value; null if it has ended.'}
        start: {$ref: '#/components/schemas/Time'}
        end: {$ref: '#/components/schemas/Time'}
    Profile:
      type: object
      additionalProperties: false
      required: [type, unit, total, types, frames, stacks, complete, as_of, missing, warnings]
      properties:
        type: {type: [string, 'null']}
        unit: {type: string}
        total: {type: number, description: 'Whole, but for the type `weight`.'}
        types:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, unit]
            properties: {name: {type: string}, unit: {type: string}}
          description: All that the sessions have.
        frames:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, is_process, file]
            properties: {name: {type: string}, is_process: {type: boolean}, file: {type: [string, 'null']}}
        stacks:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [frames, value]
            properties:
              frames: {type: array, items: {type: integer}, description: 'Indexes into frames, outermost first.'}
              value: {type: number}
        complete: {$ref: '#/components/schemas/Complete'}
        as_of: {$ref: '#/components/schemas/Time'}
        missing: {$ref: '#/components/schemas/Missing'}
        warnings: {$ref: '#/components/schemas/Warnings'}
    SqlRequest:
      type: object
      description: 'Sessions are chosen with session; with device, label, from and to; or with all.'
      additionalProperties: false
      required: [sql]
      properties:
        sql:
          type: string
          description: 'One statement that reads. Unless session is given, rows start with session_id and device.'
        each_session: {type: boolean, description: 'Runs the query as for `session`, on each chosen session.'}
        fleet_tables: {type: boolean, description: 'With `session`: the fleet tables, with only its rows.'}
        allow_incomplete: {type: boolean, description: Gives CSV or Parquet even if some data is missing.}
        reduce: {type: string, description: 'Does so too, and then runs this on the table `results`, with all their rows.'}
        session: {type: string}
        device: {type: [string, array], items: {type: string}}
        label: {type: [string, array], items: {type: string}, description: KEY=VALUE.}
        from: {type: [string, number]}
        to: {type: [string, number]}
        all: {type: boolean}
        max_rows: {type: integer, minimum: 1, default: 10000000}
        timeout: {type: [string, number], default: 1m, description: At most 30m.}
    Rows:
      type: object
      additionalProperties: false
      required: [columns, rows]
      properties:
        columns: {type: array, items: {type: string}}
        rows: {type: array, items: {type: array, items: {type: [number, string, 'null']}}, description: Blobs are hex.}
    SqlAnswer:
      type: object
      additionalProperties: false
      required: [columns, rows, complete, as_of, missing, warnings]
      properties:
        columns: {$ref: '#/components/schemas/Rows/properties/columns'}
        rows: {$ref: '#/components/schemas/Rows/properties/rows'}
        error: {$ref: '#/components/schemas/Error'}
        complete: {$ref: '#/components/schemas/Complete'}
        as_of: {$ref: '#/components/schemas/Time'}
        missing: {$ref: '#/components/schemas/Missing'}
        warnings: {$ref: '#/components/schemas/Warnings'}
    Worker:
      type: object
      additionalProperties: false
      required: [id, url, replica, state, partitions, store_bytes, open_sessions, deferred_sessions]
      properties:
        id: {type: string}
        url: {type: string}
        replica: {type: string}
        state: {type: string, enum: [ready, not ready, draining, unreachable]}
        partitions: {type: [array, 'null'], items: {type: integer}}
        store_bytes: {type: [integer, 'null']}
        open_sessions: {type: [integer, 'null']}
        deferred_sessions: {type: [integer, 'null']}
    Partition:
      type: object
      additionalProperties: false
      required: [partition, replica, end_offset, worker, lag, losses]
      properties:
        partition: {type: integer}
        replica: {type: string}
        end_offset: {type: integer}
        worker: {type: [string, 'null']}
        lag: {type: [integer, 'null']}
        losses: {type: [integer, 'null']}
    Failure:
      type: object
      additionalProperties: false
      required: [error]
      properties: {error: {$ref: '#/components/schemas/Error'}}
