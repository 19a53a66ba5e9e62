openapi: 3.1.0
info:
  title: gpufleet coordinator
  version: "1"
  license: { name: Apache-2.0, identifier: Apache-2.0 }
  description: >
    `x-role` is the role that a route needs. An admin may call every route, and a submitter those of a reader.
    Missing members of a request take their defaults and unknown ones are ignored. Replies may gain members.
    A token that is confined to a project gets 403 for another's runs, and lists that are narrowed to its own.
    A 503 means that the database is away, and a 429 that a limit is reached: try again.
    A body may be 1 MiB unless its route says otherwise.
servers:
  - url: /api/v1
security:
  - bearer: []
  - cookie: []

paths:
  /version:
    get:
      summary: The coordinator's version, and the agent protocol that it speaks
      security: []
      responses:
        "200":
          description: The versions
          content:
            application/json:
              schema:
                type: object
                properties: { version: { type: string }, agent_protocol: { type: integer } }
  /whoami:
    get:
      summary: The token's name and role
      x-role: reader
      responses:
        "200":
          description: The caller
          content:
            application/json:
              schema:
                type: object
                properties: { name: { type: string }, role: { enum: [reader, submitter, agent, admin] } }
        default: { $ref: "#/components/responses/Error" }

  /session:
    get:
      summary: Who the cookie has signed in, and what a page must know of the coordinator
      security: []
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/session" } } }
        default: { $ref: "#/components/responses/Error" }
    post:
      summary: Exchange a token or a ticket for a cookie
      security: []
      requestBody:
        content:
          application/json:
            schema: { type: object, properties: { token: { type: string }, ticket: { type: string } } }
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/session" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      summary: Sign out
      security: []
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/session" } } }
        default: { $ref: "#/components/responses/Error" }
  /session/tickets:
    post:
      summary: A ticket that signs a browser in as this token, once, within five minutes
      x-role: reader
      responses:
        "200":
          description: The ticket
          content: { application/json: { schema: { type: object, properties: { ticket: { type: string } } } } }
        default: { $ref: "#/components/responses/Error" }
  /healthz:
    servers: [{ url: / }]
    get:
      summary: Whether the process answers
      security: []
      responses:
        "200": { description: Plain text, content: { text/plain: {} } }
  /readyz:
    servers: [{ url: / }]
    get:
      summary: Whether its database does too; 503 if not
      security: []
      responses:
        "200": { description: Plain text, content: { text/plain: {} } }
  /metrics:
    servers: [{ url: / }]
    get:
      summary: Metrics for Prometheus
      security: []
      responses:
        "200": { description: Plain text, content: { text/plain: {} } }

  /snapshots:
    post:
      summary: Offer a snapshot, and learn which files must be uploaded
      description: The snapshot exists once an offer finds nothing missing. The body may be 128 MiB.
      x-role: submitter
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Manifest" }
      responses:
        "200":
          description: Its id, and the digests that are missing
          content:
            application/json:
              schema:
                type: object
                properties: { id: { type: string }, missing: { $ref: "#/components/schemas/Strings" } }
        default: { $ref: "#/components/responses/Error" }
  /blobs:
    post:
      summary: Upload files' contents
      description: A pack holds, for each file, its size in decimal, a newline and its content. It may be 257 MiB.
      x-role: submitter
      requestBody:
        content: { application/x-gpufleet-pack: {} }
      responses:
        "200":
          description: How many the pack held
          content:
            application/json:
              schema: { type: object, properties: { stored: { type: integer } } }
        default: { $ref: "#/components/responses/Error" }
  /snapshots/{id}:
    parameters: [{ $ref: "#/components/parameters/Snapshot" }]
    get:
      summary: The manifest of a snapshot that one of the agent's shards runs, or is compared with
      x-role: agent
      responses:
        "200":
          description: The manifest
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Manifest" }
        default: { $ref: "#/components/responses/Error" }
  /snapshots/{id}/receipt:
    parameters: [{ $ref: "#/components/parameters/Snapshot" }]
    get:
      summary: Whether a snapshot can be run without another offer
      description: The answer is 404 unless it was offered in the last day.
      x-role: submitter
      responses:
        "200":
          description: It can
          content:
            application/json:
              schema: { type: object, properties: { id: { type: string } } }
        default: { $ref: "#/components/responses/Error" }
  /snapshots/{id}/files:
    parameters: [{ $ref: "#/components/parameters/Snapshot" }]
    post:
      summary: Files of such a snapshot
      x-role: agent
      requestBody:
        content:
          application/json:
            schema: { type: object, properties: { paths: { $ref: "#/components/schemas/Strings" } } }
      responses:
        "200":
          description: A pack, in the order asked
          content: { application/x-gpufleet-pack: {} }
        default: { $ref: "#/components/responses/Error" }

  /runs:
    post:
      summary: Plan and queue a run
      x-role: submitter
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/RunRequest" }
      responses:
        "201": { $ref: "#/components/responses/Run" }
        default: { $ref: "#/components/responses/Error" }
    get:
      summary: The newest runs, without their cells
      x-role: reader
      parameters:
        - { name: before, in: query, description: Only runs with a lower id, schema: { type: integer } }
        - { name: limit, in: query, schema: { type: integer, default: 20, maximum: 500 } }
        - { name: project, in: query, schema: { type: string } }
        - { name: repository, in: query, schema: { type: string } }
        - { name: branch, in: query, schema: { type: string } }
        - { name: pull, in: query, schema: { type: integer } }
        - { name: status, in: query, schema: { type: string } }
      responses:
        "200":
          description: The runs
          content:
            application/json:
              schema:
                type: object
                required: [runs]
                properties:
                  runs: { type: array, items: { $ref: "report.schema.json#/$defs/run" } }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    get:
      summary: A run, with its cells and why any wait
      x-role: reader
      parameters:
        - { name: after, in: query, description: Only cells changed since this revision, schema: { type: integer } }
        - { name: wait, in: query, description: Seconds to wait for a change, schema: { type: integer, maximum: 50 } }
        - name: tests
          in: query
          description: With notable, suites leave out the tests that passed and are not quarantined
          schema: { enum: [all, notable] }
      responses:
        "200": { $ref: "#/components/responses/Run" }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/logs:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    get:
      summary: Up to 50 attempts that have started, with their output so far
      x-role: reader
      parameters:
        - { name: after, in: query, description: Only attempts with a higher id, schema: { type: integer } }
        - { name: op, in: query, schema: { type: string } }
        - { name: dtype, in: query, schema: { type: string } }
        - { name: arch, in: query, schema: { type: string } }
      responses:
        "200":
          description: The attempts
          content:
            application/json:
              schema:
                type: object
                properties:
                  attempts: { type: array, items: { $ref: "#/components/schemas/Attempt" } }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/artifacts:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    get:
      summary: The files that sanitizers and profilers made of a run's cells
      x-role: reader
      responses:
        "200":
          description: Their names and sizes
          content:
            application/json:
              schema: { $ref: "report.schema.json#/$defs/artifacts" }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/artifacts/{artifact}:
    parameters:
      - { $ref: "#/components/parameters/Run" }
      - { name: artifact, in: path, required: true, schema: { type: integer } }
    get:
      summary: One such file
      x-role: reader
      responses:
        "200": { description: Its content, content: { application/octet-stream: {} } }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/timings:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    get:
      summary: The raw samples of a run's benchmarks
      x-role: reader
      parameters:
        - { name: side, in: query, schema: { enum: [head, base], default: head } }
        - { name: cell, in: query, description: Only this cell's, schema: { type: integer } }
      responses:
        "200":
          description: The samples, by process
          content:
            application/json:
              schema: { $ref: "benchmarks.schema.json#/$defs/timings" }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/cancel:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    post:
      summary: Cancel the cells that have no result; a finished run is left as it is
      x-role: submitter
      responses:
        "200": { $ref: "#/components/responses/Run" }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/accept:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    post:
      summary: Record that the regressions found so far are meant, so that they no longer block the run
      description: 409 if it has none, or if it has been run again.
      x-role: submitter
      parameters:
        - { name: revision, in: query, description: "The run's, as it was seen. 409 if another regression has appeared since", schema: { type: integer } }
      responses:
        "200": { $ref: "#/components/responses/Run" }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/rerun:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    post:
      summary: A new run that carries this one's passes and runs the rest again
      description: 409 if the run has not finished, or has nothing to run again.
      x-role: submitter
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Placement" }
      responses:
        "201": { $ref: "#/components/responses/Run" }
        default: { $ref: "#/components/responses/Error" }

  /projects:
    get:
      summary: Projects, with their repositories and branches
      x-role: reader
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/projects" } } }
        default: { $ref: "#/components/responses/Error" }
  /grid:
    get:
      summary: The status of each op over a branch's latest commits
      x-role: reader
      parameters:
        - { name: project, in: query, required: true, schema: { type: string } }
        - { name: branch, in: query, required: true, schema: { type: string } }
        - { name: repository, in: query, description: Leaves out the runs of other repositories, schema: { type: string } }
        - { name: limit, in: query, description: "Commits: 30, and 200 at most", schema: { type: integer } }
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/grid" } } }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/matrix:
    get:
      summary: A run, with its cells in brief
      x-role: reader
      parameters:
        - { $ref: "#/components/parameters/Run" }
        - { name: after, in: query, description: Only cells changed since this revision, schema: { type: integer } }
        - { name: wait, in: query, description: Seconds to wait for a change, schema: { type: integer } }
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/matrix" } } }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/shards:
    get:
      summary: Which device held which shard, and when
      x-role: reader
      parameters:
        - { $ref: "#/components/parameters/Run" }
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/shards" } } }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/benchmarks:
    get:
      summary: The cells that have benchmarks
      x-role: reader
      parameters:
        - { $ref: "#/components/parameters/Run" }
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/timed_cells" } } }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/cells/{cell}:
    get:
      summary: One cell, with its attempts, artifacts and history
      x-role: reader
      parameters:
        - { $ref: "#/components/parameters/Run" }
        - { name: cell, in: path, required: true, schema: { type: integer } }
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/cell" } } }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/cells/{cell}/history:
    get:
      summary: One test of a suite, in the runs of its branch up to this one
      x-role: reader
      parameters:
        - { $ref: "#/components/parameters/Run" }
        - { name: cell, in: path, required: true, schema: { type: integer } }
        - { name: test, in: query, required: true, schema: { type: string } }
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/test_history" } } }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/attempts/{attempt}/log:
    get:
      summary: What an attempt has printed
      x-role: reader
      parameters:
        - { $ref: "#/components/parameters/Run" }
        - { name: attempt, in: path, required: true, schema: { type: integer } }
        - { name: from, in: query, description: The `next` of the reply before, schema: { type: integer } }
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/log" } } }
        default: { $ref: "#/components/responses/Error" }

  /benchmarks:
    get:
      summary: The benchmarks that have a history on a branch
      x-role: reader
      parameters:
        - { name: project, in: query, required: true, schema: { type: string } }
        - { name: branch, in: query, required: true, schema: { type: string } }
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/benchmark_names" } } }
        default: { $ref: "#/components/responses/Error" }
  /history:
    get:
      summary: A series for each benchmark, card model and branch, with its segments, change points and creep
      x-role: reader
      parameters:
        - { name: project, in: query, required: true, schema: { type: string } }
        - { name: branch, in: query, schema: { type: string } }
        - { name: op, in: query, schema: { type: string } }
        - { name: dtype, in: query, schema: { type: string } }
        - { name: benchmark, in: query, schema: { type: string } }
        - { name: repository, in: query, description: Leaves out the runs of other repositories, schema: { type: string } }
        - { name: limit, in: query, description: Runs for each series, schema: { default: 100, maximum: 500 } }
        - { name: skip, in: query, description: How many of its latest runs to leave out, schema: { default: 0 } }
      responses:
        "200":
          description: The series
          content:
            application/json:
              schema: { $ref: "benchmarks.schema.json#/$defs/history" }
        default: { $ref: "#/components/responses/Error" }
  /secrets:
    get:
      summary: The names of a project's secrets
      x-role: submitter
      parameters:
        - { name: project, in: query, required: true, schema: { type: string } }
      responses:
        "200":
          description: The secrets, and the repository on GitHub whose runs get them
          content:
            application/json:
              schema:
                type: object
                properties:
                  project: { type: string }
                  repository: { type: [string, "null"] }
                  secrets:
                    type: array
                    items:
                      type: object
                      properties: { name: { type: string }, set_by: { type: string }, set_at: { type: string } }
        default: { $ref: "#/components/responses/Error" }
    post:
      summary: Set a secret
      description: 409 if the coordinator lacks the key of the secrets that it has.
      x-role: submitter
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [project, name, value]
              properties:
                project: { type: string }
                name: { type: string }
                value: { type: string }
                repository: { type: string, description: "Links the project to this one on GitHub" }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        default: { $ref: "#/components/responses/Error" }
  /secrets/{name}:
    delete:
      summary: Delete a secret
      x-role: submitter
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
        - { name: project, in: query, required: true, schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        default: { $ref: "#/components/responses/Error" }
  /flaky-tests:
    get:
      summary: The flake rate of each test and arch that has flaked
      x-role: reader
      parameters:
        - { name: project, in: query, required: true, schema: { type: string } }
        - { name: days, in: query, schema: { type: integer, default: 30, maximum: 365 } }
        - { name: branch, in: query, schema: { type: string } }
        - { name: op, in: query, schema: { type: string } }
        - { name: arch, in: query, schema: { type: string } }
        - { name: limit, in: query, schema: { type: integer, default: 100, maximum: 5000 } }
      responses:
        "200":
          description: The tests
          content:
            application/json:
              schema: { $ref: "flaky.schema.json#/$defs/flaky_tests" }
        default: { $ref: "#/components/responses/Error" }
  /test-quarantines:
    get:
      summary: The quarantines of a project's tests, with those that have expired
      x-role: reader
      parameters:
        - { name: project, in: query, required: true, schema: { type: string } }
      responses:
        "200":
          description: The quarantines
          content:
            application/json:
              schema: { $ref: "flaky.schema.json#/$defs/test_quarantines" }
        default: { $ref: "#/components/responses/Error" }
    post:
      summary: Quarantine a test, or renew its quarantine
      description: It takes either `days` or `until`. 403 for a token that is confined to a pool, and 409 past 500 in force.
      x-role: submitter
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [project, test, owner, reason]
              properties:
                project: { type: string }
                test: { type: string, description: "A test's name, in which * and ? are wildcards" }
                owner: { type: string }
                reason: { type: string }
                days: { type: [integer, "null"], minimum: 1, maximum: 90 }
                until: { type: [string, "null"], format: date, description: "The last day, in UTC" }
                repository:
                  type: string
                  description: On GitHub. Its runs have the quarantine even if the project is not linked to it
      responses:
        "201":
          description: The quarantine
          content:
            application/json:
              schema: { $ref: "flaky.schema.json#/$defs/added_quarantine" }
        default: { $ref: "#/components/responses/Error" }
  /test-quarantines/{id}:
    delete:
      summary: Lift a test's quarantine
      x-role: submitter
      parameters:
        - { name: id, in: path, required: true, schema: { type: integer } }
        - { name: project, in: query, required: true, schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        default: { $ref: "#/components/responses/Error" }
  /baselines:
    get:
      summary: Baselines, of one project or of all
      x-role: reader
      parameters:
        - { name: project, in: query, schema: { type: string } }
      responses:
        "200":
          description: The baselines
          content:
            application/json:
              schema:
                type: object
                properties:
                  baselines: { type: array, items: { $ref: "benchmarks.schema.json#/$defs/baseline" } }
        default: { $ref: "#/components/responses/Error" }
    post:
      summary: Give a name to a run's code, within its project
      description: 409 if the run is unfinished, untrusted or of only some tests, or the name is pinned to another and `replace` is not set.
      x-role: submitter
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name, run]
              properties: { name: { type: string }, run: { type: integer }, replace: { type: boolean } }
      responses:
        "200":
          description: The baseline
          content:
            application/json:
              schema: { $ref: "benchmarks.schema.json#/$defs/baseline" }
        default: { $ref: "#/components/responses/Error" }
  /baselines/{name}:
    delete:
      summary: Forget a baseline; its run stays
      x-role: submitter
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
        - { name: project, in: query, required: true, schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        default: { $ref: "#/components/responses/Error" }

  /github/webhook:
    post:
      summary: A delivery from GitHub, as JSON or as a form
      description: The reply comes after the commit, and before any work. The body may be 26 MiB. 404 without --github.
      security: []
      parameters:
        - { name: X-Hub-Signature-256, in: header, required: true, schema: { type: string } }
        - { name: X-GitHub-Event, in: header, required: true, schema: { type: string } }
        - { name: X-GitHub-Delivery, in: header, required: true, schema: { type: string } }
      responses:
        "202":
          description: What became of it
          content:
            application/json:
              schema: { type: object, properties: { outcome: { enum: [stored, repeated, ignored] } } }
        default: { $ref: "#/components/responses/Error" }
  /github/approvals:
    get:
      summary: Forks' commits that wait for approval
      x-role: reader
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/approvals" } } }
        default: { $ref: "#/components/responses/Error" }
  /github/jobs/{id}/approve:
    post:
      summary: Let a fork's commit run
      description: It takes effect shortly, if the commit is still the tip. 409 if a later job has taken this one's place.
      x-role: submitter
      parameters:
        - { name: id, in: path, required: true, schema: { type: integer } }
      responses:
        "202": { $ref: "#/components/responses/Empty" }
        default: { $ref: "#/components/responses/Error" }
  /github/jobs/{id}/accept:
    post:
      summary: Accept a pull request's regressions, and renew its check
      description: It takes effect shortly, if the commit is still the tip. 409 if a later job has taken this one's place.
      x-role: submitter
      parameters:
        - { name: id, in: path, required: true, schema: { type: integer } }
        - { name: revision, in: query, description: "The run's, as it was seen. 409 if another regression has appeared since", schema: { type: integer } }
      responses:
        "202": { $ref: "#/components/responses/Empty" }
        default: { $ref: "#/components/responses/Error" }
  /github/jobs/{id}/rerun:
    post:
      summary: Run again what did not pass, under a new check
      description: It takes effect shortly, if the commit is still the tip. 409 if a later job has taken this one's place.
      x-role: submitter
      parameters:
        - { name: id, in: path, required: true, schema: { type: integer } }
      responses:
        "202": { $ref: "#/components/responses/Empty" }
        default: { $ref: "#/components/responses/Error" }
  /github/health:
    get:
      summary: Whether the App or token can do all that is needed, and what is stuck; empty without --github
      x-role: reader
      responses:
        "200":
          description: The checks
          content:
            application/json:
              schema:
                type: object
                properties:
                  checks:
                    type: array
                    items:
                      type: object
                      properties:
                        { name: { type: string }, status: { enum: [ok, warning, problem] }, detail: { type: string } }
        default: { $ref: "#/components/responses/Error" }

  /agents:
    get:
      summary: Enrolled agents, connected or not
      x-role: reader
      parameters: [{ $ref: "#/components/parameters/Pool" }]
      responses:
        "200":
          description: The agents
          content:
            application/json:
              schema:
                type: object
                required: [agents]
                properties:
                  agents: { type: array, items: { $ref: "agent.schema.json#/$defs/agent_status" } }
        default: { $ref: "#/components/responses/Error" }
  /usage:
    get:
      summary: Demand and waits by pool and arch, the bottleneck, and how busy each device is
      x-role: reader
      responses:
        "200":
          description: As the schema says
          content: { application/json: { schema: { $ref: "views.schema.json#/$defs/usage" } } }
        default: { $ref: "#/components/responses/Error" }
  /agents/{name}/drain:
    post:
      summary: Let an agent finish what it holds, and give it nothing more
      x-role: admin
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
        - { $ref: "#/components/parameters/Pool" }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        default: { $ref: "#/components/responses/Error" }
  /agents/{name}/resume:
    post:
      summary: Give it work again
      x-role: admin
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
        - { $ref: "#/components/parameters/Pool" }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        default: { $ref: "#/components/responses/Error" }
  /agents/{name}:
    delete:
      summary: Forget an agent that is not connected, and revoke its own token
      x-role: admin
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
        - { $ref: "#/components/parameters/Pool" }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        default: { $ref: "#/components/responses/Error" }
  /agents/{name}/quarantine:
    post:
      summary: Give a device no more work, and queue again what it has settled in unfinished runs
      x-role: admin
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
        - { $ref: "#/components/parameters/Pool" }
      requestBody: { content: { application/json: { schema: { $ref: "agent.schema.json#/$defs/ailment" } } } }
      responses:
        "200": { $ref: "#/components/responses/Quarantines" }
        default: { $ref: "#/components/responses/Error" }
  /quarantines:
    get:
      summary: The devices that are quarantined, with the evidence
      x-role: reader
      responses:
        "200": { $ref: "#/components/responses/Quarantines" }
        default: { $ref: "#/components/responses/Error" }
  /quarantines/{id}:
    delete:
      summary: Give a device work again
      x-role: admin
      parameters: [{ name: id, in: path, required: true, schema: { type: integer } }]
      responses:
        "200": { $ref: "#/components/responses/Quarantines" }
        default: { $ref: "#/components/responses/Error" }
  /invitations:
    get:
      summary: The invitations that can still be used, the first to expire first
      x-role: admin
      parameters: [{ name: pool, in: query, description: Only this pool's, schema: { type: string } }]
      responses:
        "200":
          description: Without their secrets
          content:
            application/json:
              schema:
                type: object
                properties:
                  invitations:
                    type: array
                    items:
                      type: object
                      properties:
                        id: { type: string, description: The first 12 hex digits of its SHA-256 }
                        pool: { type: string }
                        name: { type: string, description: Empty for any that is free }
                        invited_by: { type: string }
                        expires_at: { type: string, format: date-time }
        default: { $ref: "#/components/responses/Error" }
    post:
      summary: Let one machine join, once
      x-role: admin
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                pool: { type: string, default: default }
                name: { type: string, description: "The name that it takes over; empty for any that is free" }
                hours: { type: number, default: 24, exclusiveMinimum: 0, maximum: 720 }
      responses:
        "201":
          description: The secret, which is shown only now
          content:
            application/json:
              schema: { type: object, properties: { invitation: { type: string }, id: { type: string } } }
        default: { $ref: "#/components/responses/Error" }
  /invitations/{id}:
    delete:
      summary: Refuse an invitation from now on
      description: 404 if there is none; 409 if a machine has used it.
      x-role: admin
      parameters:
        - { name: id, in: path, required: true, description: Or its whole SHA-256, schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        default: { $ref: "#/components/responses/Error" }
  /audit:
    get:
      summary: Who changed what, the latest first
      x-role: admin
      parameters:
        - { name: before, in: query, description: An entry's id, schema: { type: integer } }
        - { name: limit, in: query, schema: { type: integer, default: 100, maximum: 1000 } }
        - { name: actor, in: query, schema: { type: string } }
        - { name: action, in: query, schema: { type: string } }
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                type: object
                properties:
                  entries:
                    type: array
                    items:
                      type: object
                      properties:
                        id: { type: integer }
                        time: { type: string, format: date-time }
                        actor: { type: string }
                        address: { type: string }
                        action: { type: string }
                        subject: { type: string }
        default: { $ref: "#/components/responses/Error" }

  /agent/join:
    post:
      summary: Exchange an invitation for a token of the machine's own
      description: >
        The machine makes the token up, and sends its hash; the same request can be repeated. 401 for an invitation that
        is unknown, revoked, used or too old; 409 for a name that is taken.
      security: []
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [invitation, token_hash]
              properties:
                invitation: { type: string }
                name: { type: string }
                token_hash: { type: string, description: SHA-256 in hex }
      responses:
        "200":
          description: What the token is confined to
          content:
            application/json:
              schema: { type: object, properties: { name: { type: string }, pool: { type: string } } }
        default: { $ref: "#/components/responses/Error" }
  /agent/enrol:
    post:
      summary: Open a session
      description: 400 for another protocol version; 409 while another session holds the name.
      x-role: agent
      requestBody:
        content:
          application/json:
            schema: { $ref: "agent.schema.json#/$defs/enrolment" }
      responses:
        "200":
          description: How long the session lasts without a sync
          content:
            application/json:
              schema: { type: object, properties: { lease_seconds: { type: number } } }
        default: { $ref: "#/components/responses/Error" }
  /agent/sync:
    post:
      summary: Renew the lease, and learn which shards to take and to drop
      description: >
        410 once the session has ended. 400 if it was opened under an older protocol than this coordinator's, and 503 if
        under a newer one.
      x-role: agent
      requestBody:
        content:
          application/json:
            schema: { $ref: "agent.schema.json#/$defs/sync_request" }
      responses:
        "200":
          description: How what the agent holds differs from what it should
          content:
            application/json:
              schema: { $ref: "agent.schema.json#/$defs/sync_reply" }
        default: { $ref: "#/components/responses/Error" }
  /agent/reports:
    post:
      summary: Report starts, output and results
      description: The reply comes after the commit. The body may be 64 MiB. A session is refused as by a sync.
      x-role: agent
      requestBody:
        content:
          application/json:
            schema: { $ref: "agent.schema.json#/$defs/reports" }
      responses:
        "200":
          description: How many were repeats, or came too late
          content:
            application/json:
              schema: { type: object, properties: { ignored: { type: integer } } }
        default: { $ref: "#/components/responses/Error" }
  /agent/attempts/{id}/artifacts:
    post:
      summary: Store a file with an open attempt
      description: >
        An attempt may have 256, of 256 MiB each and 1 GiB in all. The first of a name is kept. 409 unless the agent
        holds the attempt.
      x-role: agent
      parameters:
        - { name: id, in: path, required: true, schema: { type: integer } }
        - { name: token, in: query, required: true, description: The shard's, schema: { type: string } }
        - { name: name, in: query, required: true, schema: { type: string } }
      requestBody: { content: { application/octet-stream: {} } }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        default: { $ref: "#/components/responses/Error" }
  /agent/runs/{id}/precedents:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    post:
      summary: Earlier cells of one setup, with what their passes rest on
      description: Like all routes under /agent/runs, 403 unless the agent holds a shard of the run.
      x-role: agent
      requestBody: { content: { application/json: { schema: { type: object } } } }
      responses:
        "200": { description: The cells, content: { application/json: { schema: { type: object } } } }
        default: { $ref: "#/components/responses/Error" }
  /agent/runs/{id}/differences:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    post:
      summary: How a precedent's snapshot differs from a leased one
      x-role: agent
      requestBody: { content: { application/json: { schema: { type: object } } } }
      responses:
        "200": { description: The files, content: { application/json: { schema: { type: object } } } }
        default: { $ref: "#/components/responses/Error" }
  /agent/runs/{id}/recipes:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    post:
      summary: The Triton kernels that a cell has asked for before
      x-role: agent
      requestBody: { content: { application/json: { schema: { type: object } } } }
      responses:
        "200": { description: The recipes, content: { application/json: { schema: { type: object } } } }
        default: { $ref: "#/components/responses/Error" }
  /agent/runs/{id}/compiled:
    parameters:
      - { $ref: "#/components/parameters/Run" }
      - { name: arch, in: query, required: true, schema: { type: string } }
    get:
      summary: What the project's agents have compiled
      x-role: agent
      responses:
        "200": { description: The entries, content: { application/json: { schema: { type: object } } } }
        default: { $ref: "#/components/responses/Error" }
    post:
      summary: Store entries, each as its name and its content
      description: 403 for an untrusted run.
      x-role: agent
      requestBody: { content: { application/x-gpufleet-pack: {} } }
      responses:
        "200": { description: How many, content: { application/json: { schema: { type: object } } } }
        default: { $ref: "#/components/responses/Error" }
  /agent/runs/{id}/compiled/fetch:
    parameters:
      - { $ref: "#/components/parameters/Run" }
      - { name: arch, in: query, required: true, schema: { type: string } }
    post:
      summary: The contents of the named entries
      x-role: agent
      requestBody: { content: { application/json: { schema: { type: object } } } }
      responses:
        "200": { description: Empty for one that is gone, content: { application/x-gpufleet-pack: {} } }
        default: { $ref: "#/components/responses/Error" }
  /agent/leave:
    post:
      summary: End a session, and hand its cells back
      x-role: agent
      requestBody:
        content:
          application/json:
            schema: { type: object, properties: { session: { type: string } } }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    bearer: { type: http, scheme: bearer }
    cookie:
      type: apiKey
      in: cookie
      name: fleet_session
      description: >
        Its name ends in _PORT where the URL has a port. With it, and to sign in or out, every method but GET needs the
        header X-Fleet-Page.
  parameters:
    Run: { name: id, in: path, required: true, schema: { type: integer } }
    Snapshot: { name: id, in: path, required: true, schema: { type: string } }
    Pool: { name: pool, in: query, schema: { type: string } }
  responses:
    Run:
      description: The run
      content:
        application/json:
          schema: { $ref: "report.schema.json#/$defs/run" }
    Quarantines:
      description: Those that are in force
      content:
        application/json:
          schema:
            type: object
            required: [quarantines]
            properties:
              quarantines: { type: array, items: { $ref: "agent.schema.json#/$defs/quarantine" } }
    Empty:
      description: Done
      content:
        application/json:
          schema: { type: object, properties: {} }
    Error:
      description: The cause, for a person to read
      content:
        application/json:
          schema: { type: object, required: [error], properties: { error: { type: string } } }
  schemas:
    Strings: { type: array, items: { type: string } }
    Manifest:
      type: object
      properties:
        files:
          type: array
          description: Sorted by the bytes of their paths
          items:
            type: object
            required: [path]
            properties:
              path: { type: string }
              digest: { type: string, description: "SHA-256 in hex; empty for a link" }
              size: { type: integer }
              executable: { type: boolean }
              link: { type: string, description: A symbolic link's target inside the snapshot }
    Placement:
      type: object
      properties:
        pool: { type: string, description: "Empty: the default pool, or for a rerun, that of its run" }
        no_agent_timeout: { type: [number, "null"], minimum: 0 }
        idempotency_key: { type: string, description: A request that repeats a key gets the first one's run }
        priority:
          enum: [merge_queue, pull_request, nightly, null]
          description: "Null: pull_request, or for a rerun, that of its run"
    RunRequest:
      type: object
      required: [snapshot, config]
      properties:
        snapshot: { type: string }
        config: { type: string, description: The config file's path in the snapshot }
        gpuemu_defaults: { type: boolean, default: false }
        overrides: { $ref: "#/components/schemas/Strings" }
        trusted: { type: boolean, default: true }
        placement: { $ref: "#/components/schemas/Placement" }
        selection:
          type: object
          properties:
            quick: { type: boolean }
            ops: { $ref: "#/components/schemas/Strings" }
            dtypes: { $ref: "#/components/schemas/Strings" }
            archs: { $ref: "#/components/schemas/Strings" }
            benchmarks: { $ref: "agent.schema.json#/$defs/benchmark_choice" }
            tags: { $ref: "#/components/schemas/Strings" }
            environments: { $ref: "#/components/schemas/Strings" }
            event: { $ref: "config.schema.json#/$defs/event" }
            reuse: { type: [boolean, "null"], description: "Whether earlier verdicts may stand in. Null: in a pull request" }
            only_case: { type: string, description: "The id of the one case to run, whose tensors become artifacts" }
            tests: { $ref: "#/components/schemas/Strings" }
        source: { $ref: "report.schema.json#/$defs/source" }
        base: { anyOf: [{ $ref: "report.schema.json#/$defs/base" }, { type: "null" }] }
        ancestors:
          { type: array, items: { type: string }, maxItems: 1000, description: The source's commit and its first parents }
    Attempt:
      type: object
      properties:
        cell: { type: integer }
        op: { type: string }
        dtype: { $ref: "report.schema.json#/$defs/dtype" }
        arch: { type: string }
        attempt: { type: integer }
        agent: { type: string }
        device: { type: string }
        outcome: { enum: [open, reported, machine_fault, lost, released, compared, discarded] }
        detail: { type: string, description: "The status that was reported, or why there is none" }
        started_at: { type: [string, "null"], format: date-time }
        finished_at: { type: [string, "null"], format: date-time }
        log: { type: string }
