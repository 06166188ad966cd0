openapi: 3.1.0
info:
  title: coldcall
  description: Plans function clones so that cold heap allocations in LLVM MemProf profiles can be hinted apart from hot ones
  license:
    name: Apache-2.0
    identifier: Apache-2.0
  version: 0.1.0
servers:
- url: .
paths:
  /healthz:
    get:
      tags:
      - operations
      summary: Whether the process is alive
      operationId: healthz
      responses:
        '200':
          description: It is
          content:
            text/plain:
              schema:
                type: string
        '403':
          $ref: '#/components/responses/Problem403'
  /metrics:
    get:
      tags:
      - operations
      summary: Metrics for Prometheus
      operationId: metrics
      responses:
        '200':
          description: OpenMetrics text
          content:
            application/openmetrics-text:
              schema:
                type: string
        '403':
          $ref: '#/components/responses/Problem403'
  /readyz:
    get:
      tags:
      - operations
      summary: Whether the database and the blob store answer, the disk has room, and the process is not draining
      operationId: readyz
      responses:
        '200':
          description: They do
          content:
            text/plain:
              schema:
                type: string
        '403':
          $ref: '#/components/responses/Problem403'
        '503':
          $ref: '#/components/responses/Problem503'
  /v1/access:
    get:
      tags:
      - jobs
      summary: What the caller's token allows
      operationId: get_access
      responses:
        '200':
          description: It may at least read
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Access'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/binaries/{build_id}:
    put:
      tags:
      - binaries
      summary: Store an executable
      description: |-
        Later jobs whose raw profiles name this build id use it. Send the file that has the debug information: an
        executable, a shared library or a separate debug file, which may be compressed. It replaces any earlier one.
      operationId: put_binary
      parameters:
      - name: build_id
        in: path
        description: The ELF build id, in hex
        required: true
        schema:
          type: string
          pattern: ^[0-9a-fA-F]{2,128}$
      - name: name
        in: query
        description: What messages call the file
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/FileBytes'
        required: true
      responses:
        '200':
          description: It is stored
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Binary'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
    head:
      tags:
      - binaries
      summary: Ask whether an executable is stored
      description: Asking counts as a use, so retention keeps it for the job that follows.
      operationId: head_binary
      parameters:
      - name: build_id
        in: path
        description: The ELF build id, in hex
        required: true
        schema:
          type: string
          pattern: ^[0-9a-fA-F]{2,128}$
      responses:
        '200':
          description: It is stored
          headers:
            ETag:
              schema:
                type: string
              description: The file's BLAKE3 hash, in hex and in quotes
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/current:
    get:
      tags:
      - releases
      summary: Find a label's profile and baseline
      description: Only heap jobs count that have passed, or were accepted. Retention then spares the label's jobs longest.
      operationId: current_jobs
      parameters:
      - name: label
        in: query
        description: As `key=value`
        required: true
        schema:
          type: string
          pattern: ^[^=]+=
      - name: before
        in: query
        description: Count only the jobs that were submitted before this one
        required: false
        schema:
          type: string
          format: uuid
      responses:
        '200':
          description: The two jobs
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Current'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/jobs:
    get:
      tags:
      - jobs
      summary: List jobs, newest first
      operationId: list_jobs
      parameters:
      - name: state
        in: query
        description: Only jobs in this state
        required: false
        schema:
          type: string
          enum:
          - queued
          - running
          - succeeded
          - failed
          - cancelled
      - name: link
        in: query
        description: Only the jobs of links, or only the others
        required: false
        schema:
          type: boolean
      - name: search
        in: query
        description: Only jobs that have this text in their id, a label or a file's name, in any case
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: 'Jobs on a page: 50 unless given'
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: The `next_cursor` of the page before
        required: false
        schema:
          type: string
      - name: label
        in: query
        description: Only jobs with this label, as `key=value`; repeat it for more
        required: false
        schema:
          type: array
          items:
            type: string
            maxLength: 512
            pattern: ^[^=]+=
      - name: recorded_build
        in: query
        description: Only recordings of the executable with this build id; repeat it for any of several
        required: false
        schema:
          type: array
          items:
            type: string
          maxItems: 100
      responses:
        '200':
          description: A page of jobs
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobPage'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    post:
      tags:
      - jobs
      summary: Submit a job
      description: |-
        Send one file as the body, or any number as multipart. Their kinds are told by content, and each may be
        compressed with gzip, zstd or xz. The answer comes once the files and the job are safely stored.
      operationId: submit_job
      parameters:
      - name: planner
        in: query
        description: Which planner's plan is served
        required: false
        schema:
          type: string
          default: partition
          enum:
          - classic
          - partition
      - name: cold_lifetime
        in: query
        description: Cold memory lives at least this long on average; auto chooses from the profile
        required: false
        schema:
          oneOf:
          - type: number
            minimum: 0
          - type: string
            enum:
            - auto
          default: 200.0
      - name: cold_density
        in: query
        description: Cold memory has fewer accesses per byte per second than this; auto chooses from the profile
        required: false
        schema:
          oneOf:
          - type: number
            minimum: 0
          - type: string
            enum:
            - auto
          default: 0.05
      - name: cold_through
        in: query
        description: Take every context that runs through this function as cold; repeat it for more
        required: false
        schema:
          type: array
          items:
            type: string
      - name: never_cold
        in: query
        description: Take none that runs through this function as cold; repeat it for more
        required: false
        schema:
          type: array
          items:
            type: string
      - name: min_cold_percent
        in: query
        description: Hint a chain that has both types when this share of its bytes is cold
        required: false
        schema:
          type: number
          default: 100.0
          minimum: 0
      - name: tail_call_depth
        in: query
        description: How many tail calls in a row may be missing from a stack
        required: false
        schema:
          type: integer
          default: 5
          minimum: 0
      - name: recursion
        in: query
        description: How the partition planner treats cycles
        required: false
        schema:
          type: string
          default: fold
          enum:
          - fold
          - unroll
      - name: cold_originals
        in: query
        description: Whether the original of a function with notcold callers may hint cold, for callers that cannot go to a clone; the classic planner always allows it
        required: false
        schema:
          type: string
          default: forbid
          enum:
          - allow
          - forbid
      - name: explicit_new
        in: query
        description: Whether ThinLTO's back end hints calls of operator new by name, as it does with -mllvm -optimize-nobuiltin-hot-cold-new-new
        required: false
        schema:
          type: string
          default: unhinted
          enum:
          - unhinted
          - hinted
      - name: max_clones
        in: query
        description: The most function clones that the partition planner may make
        required: false
        schema:
          oneOf:
          - type: integer
            minimum: 0
          - type: string
            enum:
            - none
      - name: max_growth
        in: query
        description: The machine code that clones and guards may add to a target, in bytes or as a percentage; the larger of 5% and 256 kB unless given
        required: false
        schema:
          type: string
      - name: target
        in: query
        description: The optimized executable or shared library to plan for, from its machine code
        required: false
        schema:
          type: string
      - name: label
        in: query
        description: A label of the job, as `key=value`; repeat it for more
        required: false
        schema:
          type: array
          items:
            type: string
            maxLength: 512
            pattern: ^[^=]+=
      - name: skip_unknown
        in: query
        description: Pass over files that are empty or of no known kind, with a warning, as in an archive
        required: false
        schema:
          type: boolean
      - name: name
        in: query
        description: What messages call a file that is sent as the whole body
        required: false
        schema:
          type: string
      - name: pending
        in: query
        description: The job counts for its labels only once it gets its verdict, or ships
        required: false
        schema:
          type: boolean
      - name: binary
        in: query
        description: The build id of a stored executable to add to the files; raw profiles find theirs unasked
        required: false
        schema:
          type: array
          items:
            type: string
      - name: profile_job
        in: query
        description: A succeeded job whose profile to plan the target with. Options that are not given are that job's
        required: false
        schema:
          type: string
          format: uuid
      - name: Idempotency-Key
        in: header
        description: A repeat of a request with this key returns the first one's job, for as long as that job is kept
        required: false
        schema:
          type: string
          maxLength: 255
      requestBody:
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/FileBytes'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/Files'
        required: true
      responses:
        '202':
          description: The job
          headers:
            Location:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}:
    get:
      tags:
      - jobs
      summary: Get a job
      description: A failed job is still a 200, with its `error`.
      operationId: get_job
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: wait
        in: query
        description: Hold the answer until the job has finished, for up to this many seconds (300 at most)
        required: false
        schema:
          type: number
          format: double
          minimum: 0
      responses:
        '200':
          description: The job
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    delete:
      tags:
      - jobs
      summary: Delete a job
      description: Running work is stopped, and files that no other job needs are removed after a grace period.
      operationId: delete_job
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      responses:
        '204':
          description: The job is gone, or was already
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/accept:
    post:
      tags:
      - releases
      summary: Accept a job
      description: It becomes the newest job of its labels, although it failed a gate, is a trial, or is older than another.
      operationId: accept_job
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      responses:
        '200':
          description: The job
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/allocations:
    get:
      tags:
      - results
      summary: A page of allocations, heaviest first, with what became of their cold bytes
      operationId: list_allocations
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: limit
        in: query
        description: 'Rows on a page: 50 unless given, at most 1000'
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: cursor
        in: query
        description: The `next_cursor` of the page before
        required: false
        schema:
          type: string
      - name: outcome
        in: query
        description: Only rows with this outcome; `missed` means every outcome that loses cold bytes
        required: false
        schema:
          type: string
      - name: allocation
        in: query
        description: Only rows of the allocation with this id
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: function
        in: query
        description: 'Only rows with contexts that run through this function: a GUID, a mangled name or a short demangled one'
        required: false
        schema:
          type: string
      - name: frame
        in: query
        description: Only rows with contexts under the icicle's frame with this id
        required: false
        schema:
          type: string
      - name: containing
        in: query
        description: 'In place of a cursor: the page that holds the row with this id, if the list has it'
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      responses:
        '200':
          description: ' A page of allocations, heaviest first, with what became of their cold bytes'
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JsonObject'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/apply:
    post:
      tags:
      - results
      summary: Write the plan into a ThinLTO index
      description: Send one `*.thinlto.bc` of the build whose objects the job was given.
      operationId: apply_plan
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: name
        in: query
        description: What messages call the file
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/FileBytes'
        required: true
      responses:
        '200':
          description: The index with the plan in it
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/FileBytes'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/cancel:
    post:
      tags:
      - jobs
      summary: Cancel a job
      description: Running work is stopped. A job that has finished stays as it is.
      operationId: cancel_job
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      responses:
        '200':
          description: The job
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/contexts:
    get:
      tags:
      - results
      summary: A page of contexts, heaviest first, each with its outcome and the reason for a miss
      operationId: list_contexts
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: limit
        in: query
        description: 'Rows on a page: 50 unless given, at most 1000'
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: cursor
        in: query
        description: The `next_cursor` of the page before
        required: false
        schema:
          type: string
      - name: outcome
        in: query
        description: Only rows with this outcome; `missed` means every outcome that loses cold bytes
        required: false
        schema:
          type: string
      - name: allocation
        in: query
        description: Only rows of the allocation with this id
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: function
        in: query
        description: 'Only rows with contexts that run through this function: a GUID, a mangled name or a short demangled one'
        required: false
        schema:
          type: string
      - name: frame
        in: query
        description: Only rows with contexts under the icicle's frame with this id
        required: false
        schema:
          type: string
      - name: containing
        in: query
        description: 'In place of a cursor: the page that holds the row with this id, if the list has it'
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      responses:
        '200':
          description: ' A page of contexts, heaviest first, each with its outcome and the reason for a miss'
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JsonObject'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/diff/{other}:
    get:
      tags:
      - results
      summary: What changed from this job to another, and whether this job's plan holds on the other's profile
      operationId: get_diff
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: other
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: limit
        in: query
        description: 'Rows in each list: 50 unless given, at most 1000'
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      responses:
        '200':
          description: The differences, heaviest first
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JsonObject'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/edits:
    get:
      tags:
      - results
      summary: The plan of a job with a target, as changes to the target's instructions. `coldcall link` carries them out
      operationId: get_edits
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      responses:
        '200':
          description: The edits
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JsonObject'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/flat:
    get:
      tags:
      - results
      summary: A contextual profile's counters, summed for each function
      operationId: get_flat
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      responses:
        '200':
          description: ' A contextual profile''s counters, summed for each function'
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JsonObject'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/functions:
    get:
      tags:
      - results
      summary: A page of the functions whose names contain a text, heaviest first
      operationId: list_functions
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: search
        in: query
        description: Any part of a mangled or demangled name, in any case, or a whole GUID
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: 'Rows on a page: 50 unless given, at most 1000'
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: cursor
        in: query
        description: The `next_cursor` of the page before
        required: false
        schema:
          type: string
      responses:
        '200':
          description: ' A page of the functions whose names contain a text, heaviest first'
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JsonObject'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/graph.dot:
    get:
      tags:
      - results
      summary: The context graph at one stage, for Graphviz
      operationId: get_graph_dot
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: stage
        in: query
        description: postbuild, cloned, aftermerge, clonefuncassign or final (the default); for a contextual profile, before or after
        required: false
        schema:
          type: string
      - name: allocation
        in: query
        description: Draw only the contexts of the allocation with this id
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: context
        in: query
        description: Draw only the context with this id
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: function
        in: query
        description: 'Draw only the contexts that run through this function: a GUID, a mangled name or a short demangled one'
        required: false
        schema:
          type: string
      - name: frame
        in: query
        description: Draw only the contexts under the icicle's frame with this id
        required: false
        schema:
          type: string
      - name: lit
        in: query
        description: Also draw the context with this id, and mark it
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: max_nodes
        in: query
        description: Keep the heaviest contexts that fit in this many nodes
        required: false
        schema:
          type: integer
          format: int64
          maximum: 4294967295
          minimum: 0
      responses:
        '200':
          description: ' The context graph at one stage, for Graphviz'
          headers:
            ETag:
              schema:
                type: string
          content:
            text/vnd.graphviz; charset=utf-8:
              schema:
                type: string
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/graph.json:
    get:
      tags:
      - results
      summary: The context graph at one stage, as nodes and edges
      operationId: get_graph_json
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: stage
        in: query
        description: postbuild, cloned, aftermerge, clonefuncassign or final (the default); for a contextual profile, before or after
        required: false
        schema:
          type: string
      - name: allocation
        in: query
        description: Draw only the contexts of the allocation with this id
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: context
        in: query
        description: Draw only the context with this id
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: function
        in: query
        description: 'Draw only the contexts that run through this function: a GUID, a mangled name or a short demangled one'
        required: false
        schema:
          type: string
      - name: frame
        in: query
        description: Draw only the contexts under the icicle's frame with this id
        required: false
        schema:
          type: string
      - name: lit
        in: query
        description: Also draw the context with this id, and mark it
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: max_nodes
        in: query
        description: Keep the heaviest contexts that fit in this many nodes
        required: false
        schema:
          type: integer
          format: int64
          maximum: 4294967295
          minimum: 0
      responses:
        '200':
          description: ' The context graph at one stage, as nodes and edges'
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JsonObject'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/graph.svg:
    get:
      tags:
      - results
      summary: The heaviest part of the context graph, drawn
      operationId: get_graph_svg
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: stage
        in: query
        description: postbuild, cloned, aftermerge, clonefuncassign or final (the default); for a contextual profile, before or after
        required: false
        schema:
          type: string
      - name: allocation
        in: query
        description: Draw only the contexts of the allocation with this id
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: context
        in: query
        description: Draw only the context with this id
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: function
        in: query
        description: 'Draw only the contexts that run through this function: a GUID, a mangled name or a short demangled one'
        required: false
        schema:
          type: string
      - name: frame
        in: query
        description: Draw only the contexts under the icicle's frame with this id
        required: false
        schema:
          type: string
      - name: lit
        in: query
        description: Also draw the context with this id, and mark it
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: max_nodes
        in: query
        description: Keep the heaviest contexts that fit in this many nodes
        required: false
        schema:
          type: integer
          format: int64
          maximum: 4294967295
          minimum: 0
      responses:
        '200':
          description: ' The heaviest part of the context graph, drawn'
          headers:
            ETag:
              schema:
                type: string
          content:
            image/svg+xml:
              schema:
                type: string
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/icicle:
    get:
      tags:
      - results
      summary: The heaviest stacks as one tree, outermost frame first
      operationId: get_icicle
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: max_nodes
        in: query
        description: 'Keep this many of the heaviest nodes: 2000 unless given'
        required: false
        schema:
          type: integer
          format: int64
          maximum: 4294967295
          minimum: 0
      - name: width
        in: query
        description: 'What makes a node heavy: bytes (the default), cold_bytes, missed_bytes, or for a recording idle_bytes'
        required: false
        schema:
          type: string
      - name: function
        in: query
        description: 'Only the stacks that run through this function: a GUID, a mangled name or a short demangled one'
        required: false
        schema:
          type: string
      - name: frame
        in: query
        description: Only the frame with this id, its callers and its callees
        required: false
        schema:
          type: string
      responses:
        '200':
          description: ' The heaviest stacks as one tree, outermost frame first'
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JsonObject'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/plan:
    get:
      tags:
      - results
      summary: For each version of each function, the versions that it calls and the hints of its allocations
      operationId: get_plan
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      responses:
        '200':
          description: The plan
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JsonObject'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/profile.ctxprof:
    get:
      tags:
      - results
      summary: The transformed contextual profile, as LLVM's bitstream
      operationId: get_profile_ctxprof
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      responses:
        '200':
          description: ' The transformed contextual profile, as LLVM''s bitstream'
          headers:
            ETag:
              schema:
                type: string
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/FileBytes'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/profile.folded:
    get:
      tags:
      - results
      summary: The heap profile as folded stacks, for flame graphs
      operationId: get_profile_folded
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      responses:
        '200':
          description: ' The heap profile as folded stacks, for flame graphs'
          headers:
            ETag:
              schema:
                type: string
          content:
            text/plain; charset=utf-8:
              schema:
                type: string
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/profile.memprofdata:
    get:
      tags:
      - results
      summary: The merged heap profile, indexed for clang's -fmemory-profile-use
      operationId: get_profile_indexed
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      responses:
        '200':
          description: ' The merged heap profile, indexed for clang''s -fmemory-profile-use'
          headers:
            ETag:
              schema:
                type: string
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/FileBytes'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/profile.pprof:
    get:
      tags:
      - results
      summary: The heap profile for pprof, with cold, hinted and total bytes
      operationId: get_profile_pprof
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      responses:
        '200':
          description: ' The heap profile for pprof, with cold, hinted and total bytes'
          headers:
            ETag:
              schema:
                type: string
          content:
            application/gzip:
              schema:
                $ref: '#/components/schemas/FileBytes'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/profile.yaml:
    get:
      tags:
      - results
      summary: The merged heap profile, or the transformed contextual profile, in LLVM's YAML
      operationId: get_profile_yaml
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      responses:
        '200':
          description: ' The merged heap profile, or the transformed contextual profile, in LLVM''s YAML'
          headers:
            ETag:
              schema:
                type: string
          content:
            application/yaml:
              schema:
                $ref: '#/components/schemas/YamlObject'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/program:
    get:
      tags:
      - results
      summary: 'The program that was planned: functions with their calls and allocations. It is also an input format'
      operationId: get_program
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      responses:
        '200':
          description: ' The program that was planned: functions with their calls and allocations. It is also an input format'
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JsonObject'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/report:
    get:
      tags:
      - results
      summary: The score, the ledger of cold bytes, the stages' times and the warnings
      operationId: get_report
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      responses:
        '200':
          description: The report
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JsonObject'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/rerun:
    post:
      tags:
      - jobs
      summary: Run a job's files again
      description: |-
        Makes a trial: a new job that is no label's profile or baseline until it is accepted. Options and labels that are
        not given are kept from the first. A multipart body adds files, each in place of any old one of its name.
      operationId: rerun_job
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: planner
        in: query
        description: Which planner's plan is served
        required: false
        schema:
          type: string
          default: partition
          enum:
          - classic
          - partition
      - name: cold_lifetime
        in: query
        description: Cold memory lives at least this long on average; auto chooses from the profile
        required: false
        schema:
          oneOf:
          - type: number
            minimum: 0
          - type: string
            enum:
            - auto
          default: 200.0
      - name: cold_density
        in: query
        description: Cold memory has fewer accesses per byte per second than this; auto chooses from the profile
        required: false
        schema:
          oneOf:
          - type: number
            minimum: 0
          - type: string
            enum:
            - auto
          default: 0.05
      - name: cold_through
        in: query
        description: Take every context that runs through this function as cold; repeat it for more
        required: false
        schema:
          type: array
          items:
            type: string
      - name: never_cold
        in: query
        description: Take none that runs through this function as cold; repeat it for more
        required: false
        schema:
          type: array
          items:
            type: string
      - name: min_cold_percent
        in: query
        description: Hint a chain that has both types when this share of its bytes is cold
        required: false
        schema:
          type: number
          default: 100.0
          minimum: 0
      - name: tail_call_depth
        in: query
        description: How many tail calls in a row may be missing from a stack
        required: false
        schema:
          type: integer
          default: 5
          minimum: 0
      - name: recursion
        in: query
        description: How the partition planner treats cycles
        required: false
        schema:
          type: string
          default: fold
          enum:
          - fold
          - unroll
      - name: cold_originals
        in: query
        description: Whether the original of a function with notcold callers may hint cold, for callers that cannot go to a clone; the classic planner always allows it
        required: false
        schema:
          type: string
          default: forbid
          enum:
          - allow
          - forbid
      - name: explicit_new
        in: query
        description: Whether ThinLTO's back end hints calls of operator new by name, as it does with -mllvm -optimize-nobuiltin-hot-cold-new-new
        required: false
        schema:
          type: string
          default: unhinted
          enum:
          - unhinted
          - hinted
      - name: max_clones
        in: query
        description: The most function clones that the partition planner may make
        required: false
        schema:
          oneOf:
          - type: integer
            minimum: 0
          - type: string
            enum:
            - none
      - name: max_growth
        in: query
        description: The machine code that clones and guards may add to a target, in bytes or as a percentage; the larger of 5% and 256 kB unless given
        required: false
        schema:
          type: string
      - name: target
        in: query
        description: The optimized executable or shared library to plan for, from its machine code
        required: false
        schema:
          type: string
      - name: label
        in: query
        description: A label of the job, as `key=value`; repeat it for more
        required: false
        schema:
          type: array
          items:
            type: string
            maxLength: 512
            pattern: ^[^=]+=
      - name: without_file
        in: query
        description: The name of a file to leave out
        required: false
        schema:
          type: array
          items:
            type: string
      - name: without_file_at
        in: query
        description: The place in the job's `files`, from 0, of one to leave out although another has its name
        required: false
        schema:
          type: array
          items:
            type: integer
            minimum: 0
      - name: without_label
        in: query
        description: The key of a label to leave out
        required: false
        schema:
          type: array
          items:
            type: string
      - name: skip_unknown
        in: query
        description: Pass over files that are empty or of no known kind, with a warning, as in an archive
        required: false
        schema:
          type: boolean
      - name: Idempotency-Key
        in: header
        description: A repeat of a request with this key returns the first one's job, for as long as that job is kept
        required: false
        schema:
          type: string
          maxLength: 255
      requestBody:
        content:
          multipart/form-data:
            schema:
              oneOf:
              - $ref: '#/components/schemas/Files'
              - type: 'null'
      responses:
        '202':
          description: The new job
          headers:
            Location:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '409':
          $ref: '#/components/responses/Problem409'
        '413':
          $ref: '#/components/responses/Problem413'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/ship:
    post:
      tags:
      - releases
      summary: Say that a link delivered its output
      description: The job has then shipped and passed.
      operationId: ship_job
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: build_id
        in: query
        description: The output's ELF build id, in hex. Recordings of that build are found by it
        required: false
        schema:
          type: string
      responses:
        '200':
          description: The job
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/sweep:
    get:
      tags:
      - results
      summary: Cold and hinted bytes at other thresholds, and hinted bytes at other budgets of clones
      operationId: get_sweep
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: lifetimes
        in: query
        description: Values of `cold_lifetime`, separated by commas; chosen from the profile unless given
        required: false
        schema:
          type: string
      - name: densities
        in: query
        description: Values of `cold_density`, likewise
        required: false
        schema:
          type: string
      - name: budgets
        in: query
        description: Values of `max_clones`, likewise
        required: false
        schema:
          type: string
      - name: target_percent
        in: query
        description: Also find the fewest clones that hint this share of the ceiling, from 0 to 100
        required: false
        schema:
          type: number
          format: double
      responses:
        '200':
          description: ' Cold and hinted bytes at other thresholds, and hinted bytes at other budgets of clones'
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JsonObject'
        '304':
          description: The ETag in If-None-Match still holds
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
  /v1/jobs/{id}/verdict:
    post:
      tags:
      - releases
      summary: Give a job its verdict
      description: For a job that was submitted with `pending=true`. A trial, and a job that was accepted, keep theirs.
      operationId: judge_job
      parameters:
      - name: id
        in: path
        description: A job's id
        required: true
        schema:
          type: string
          format: uuid
      - name: passed
        in: query
        description: Whether the job met its gates
        required: true
        schema:
          type: boolean
      - name: shortfall
        in: query
        description: 'Why it did not: a sentence for each gate'
        required: false
        schema:
          type: array
          items:
            type: string
            maxLength: 2000
          maxItems: 16
      responses:
        '200':
          description: The job
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          $ref: '#/components/responses/Problem409'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
        '507':
          $ref: '#/components/responses/Problem507'
      security:
      - {}
      - token: []
components:
  schemas:
    Access:
      type: object
      required:
      - may_write
      properties:
        may_write:
          type: boolean
          description: Whether it may submit, rerun, accept, cancel and delete.
    Binary:
      type: object
      required:
      - build_id
      - size
      - hash
      properties:
        build_id:
          type: string
        hash:
          type: string
          description: The file's BLAKE3 hash, in hex.
        size:
          type: integer
          format: int64
          minimum: 0
    Current:
      type: object
      description: The jobs that a label resolves to.
      required:
      - profile
      - baseline
      properties:
        baseline:
          oneOf:
          - $ref: '#/components/schemas/Job'
            description: The one that a gate compares with. It may be a link's.
          - type: 'null'
        profile:
          oneOf:
          - $ref: '#/components/schemas/Job'
            description: The one whose profile a link takes.
          - type: 'null'
    Fault:
      type: object
      required:
      - code
      - detail
      - file
      - position
      - cause
      - remedy
      properties:
        cause:
          type: string
        code:
          type: string
          description: Stable, for programs to match on.
        detail:
          type: string
          description: The other fields as one sentence.
        file:
          type:
          - string
          - 'null'
        position:
          type:
          - string
          - 'null'
          description: Such as `byte 0x1c40` or `line 12`.
        remedy:
          type: string
    File:
      type: object
      required:
      - name
      - size
      properties:
        name:
          type: string
        size:
          type: integer
          format: int64
          minimum: 0
    FileBytes:
      type: string
      format: binary
    Files:
      type: object
      description: Every part is a file, whatever its field is called
      properties:
        file:
          type: array
          items:
            type: string
            format: binary
    Headline:
      type: object
      required:
      - cold_bytes
      - hinted_bytes
      - cold_lifetime
      - cold_density
      - recording
      properties:
        cold_bytes:
          type: integer
          format: int64
          minimum: 0
        cold_density:
          type: number
          format: double
        cold_lifetime:
          type: number
          format: double
          description: The thresholds that were used, also where the option is `auto`.
        hinted_bytes:
          type: integer
          format: int64
          description: The cold bytes that get the hint, with or without a clone. Gates count these.
          minimum: 0
        recording:
          oneOf:
          - $ref: '#/components/schemas/RecordingHeadline'
            description: Null unless the profile is a recording.
          - type: 'null'
    Job:
      type: object
      required:
      - id
      - state
      - stage
      - progress
      - kind
      - labels
      - options
      - profile_job
      - lender
      - rerun_of
      - verdict
      - shortfalls
      - shipped_build_id
      - files
      - file_count
      - file_bytes
      - score
      - headline
      - error
      - attempts
      - created_at
      - started_at
      - finished_at
      - accepted_at
      - shipped_at
      properties:
        accepted_at:
          type:
          - string
          - 'null'
          format: date-time
        attempts:
          type: integer
          format: int64
          description: How often a worker has taken the job.
          minimum: 0
        created_at:
          type: string
          format: date-time
        error:
          oneOf:
          - $ref: '#/components/schemas/Fault'
            description: Why the job failed.
          - type: 'null'
        file_bytes:
          type: integer
          format: int64
          description: The size of all files, as uploaded.
          minimum: 0
        file_count:
          type: integer
          format: int64
          minimum: 0
        files:
          type: array
          items:
            $ref: '#/components/schemas/File'
          description: The first 100 files.
        finished_at:
          type:
          - string
          - 'null'
          format: date-time
        headline:
          oneOf:
          - $ref: '#/components/schemas/Headline'
            description: The report's main figures, once a heap job has succeeded. Jobs of releases up to 8845383 have none.
          - type: 'null'
        id:
          type: string
          format: uuid
        kind:
          type:
          - string
          - 'null'
          description: '`heap` or `contextual`, once the job has succeeded.'
        labels:
          type: object
          additionalProperties:
            type: string
          propertyNames:
            type: string
        lender:
          oneOf:
          - $ref: '#/components/schemas/Lender'
            description: What a link keeps of that job.
          - type: 'null'
        options:
          type: object
          description: Every option, under its query parameter's name.
        profile_job:
          type:
          - string
          - 'null'
          format: uuid
          description: The job whose profile this one borrows. It may have been deleted since.
        progress:
          type: number
          format: double
          description: From 0 to 1.
        rerun_of:
          type:
          - string
          - 'null'
          format: uuid
          description: The job that this one is a rerun of. It may have been deleted since.
        score:
          type:
          - object
          - 'null'
          description: The report's `score`, once a heap job has succeeded.
          additionalProperties:
            type: integer
            format: int64
            minimum: 0
          propertyNames:
            type: string
        shipped_at:
          type:
          - string
          - 'null'
          format: date-time
          description: When its link delivered the output.
        shipped_build_id:
          type:
          - string
          - 'null'
          description: The build id of the output that a link shipped, if that has one.
        shortfalls:
          type: array
          items:
            type: string
          description: A sentence for each gate that it failed.
        stage:
          type:
          - string
          - 'null'
          description: What a running job is doing, or was doing shortly before it failed or was cancelled.
        started_at:
          type:
          - string
          - 'null'
          format: date-time
          description: The start of the latest attempt.
        state:
          $ref: '#/components/schemas/State'
        verdict:
          $ref: '#/components/schemas/Verdict'
          description: A job that has succeeded counts for its labels if this is `passed` or `accepted`.
    JobPage:
      type: object
      required:
      - jobs
      - next_cursor
      properties:
        jobs:
          type: array
          items:
            $ref: '#/components/schemas/Job'
        next_cursor:
          type:
          - string
          - 'null'
          description: Pass it as `cursor` for the next page. Null on the last.
    JsonObject:
      type: object
      description: docs/results.md has the keys
    Lender:
      type: object
      required:
      - files
      - labels
      - created_at
      properties:
        created_at:
          type: string
          format: date-time
        files:
          type: array
          items:
            $ref: '#/components/schemas/File'
        labels:
          type: object
          additionalProperties:
            type: string
          propertyNames:
            type: string
    Problem:
      allOf:
      - $ref: '#/components/schemas/Fault'
      - type: object
        required:
        - title
        - status
        properties:
          status:
            type: integer
            format: int32
            minimum: 0
          title:
            type: string
      description: An error, by RFC 9457.
    RecordingHeadline:
      type: object
      required:
      - touched_bytes
      - predicted_touched_bytes
      - build_ids
      properties:
        build_ids:
          type: array
          items:
            type: string
          description: Of the recorded executables, in hex.
        predicted_touched_bytes:
          type: integer
          format: int64
          minimum: 0
        touched_bytes:
          type: integer
          format: int64
          minimum: 0
    State:
      type: string
      enum:
      - queued
      - running
      - succeeded
      - failed
      - cancelled
    Verdict:
      type: string
      enum:
      - pending
      - passed
      - failed
      - trial
      - accepted
    YamlObject:
      type: object
      description: As LLVM's own tools read and write it
  responses:
    Problem400:
      description: A parameter, a header or the body is malformed
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem401:
      description: The server has tokens, and the request has none of them
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem403:
      description: The token may only read, the request comes from a page of another site, or its Host is not served
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem404:
      description: There is no such job, executable or item, or the route does not fit the job's kind
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem408:
      description: The upload stalled
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem409:
      description: The job has not succeeded, or the Idempotency-Key was used for another request
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem413:
      description: The upload is too large, or has too many files
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem422:
      description: The file cannot be used, or the view cannot be drawn from this job within the limits
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem429:
      description: The queue is full; see Retry-After
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem500:
      description: A fault of the server's
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem503:
      description: A store is not available; see Retry-After
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem507:
      description: The server's disk is full
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
  securitySchemes:
    token:
      type: http
      scheme: bearer
tags:
- name: jobs
  description: Submit files, and follow what becomes of them
- name: results
  description: What a job that has succeeded serves; docs/results.md has the keys
- name: releases
  description: Which jobs count for their labels, and which links shipped
- name: binaries
  description: Executables, stored once for many raw profiles
- name: operations
  description: Health and metrics, which need no token
