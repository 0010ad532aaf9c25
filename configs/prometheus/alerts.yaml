# Alerts on the gauges of `fleetvet export --format prometheus`; docs/reference/monitoring.md explains each.
# Each instance that serves a file counts as one fleet.
#
# One fault raises one alert. A rule gives way to the more telling ones above it by reading ALERTS,
# so keep them in one group and in this order.
groups:
  - name: fleetvet
    rules:
      # fleetvet's own work
      - alert: FleetvetGaugesMissing
        expr: absent(fleetvet_node_verdict)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: No verdicts reach Prometheus, so no other fleetvet alert can fire

      - alert: FleetvetEngineDown
        expr: fleetvet_engine_down == 1
        labels: {severity: critical}
        annotations:
          summary: The engine that holds nodes does not answer; see fleetvet status

      - alert: FleetvetNightFailed
        expr: fleetvet_night_failed == 1 unless on (instance) fleetvet_engine_down == 1
        labels: {severity: critical}
        annotations:
          summary: The last night stopped short or reached no node; see the nightly job's log

      - alert: FleetvetNightOverdue
        expr: >
          time() - fleetvet_night_finished_timestamp_seconds > 36 * 3600
          unless on (instance) fleetvet_night_failed == 1
        labels: {severity: warning}
        annotations:
          summary: No night has finished for 36 hours, so the verdicts are stale

      - alert: FleetvetHoldsBlocked
        expr: fleetvet_night_blocked_holds > 0
        labels: {severity: critical}
        annotations:
          summary: "The circuit breaker stopped {{ $value }} holds; look for a common cause"

      - alert: FleetvetMessagesUndelivered
        expr: fleetvet_undelivered_messages > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of fleetvet's messages have not been delivered; see fleetvet status"

      # Many nodes at once
      - alert: FleetvetSharedFault
        expr: fleetvet_shared_fault{verdict="defective"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.part }} is at fault as a whole ({{ $labels.kind }}); see fleetvet status"

      - alert: FleetvetSharedDoubt
        expr: >
          fleetvet_shared_fault{verdict=~"suspect|inconclusive"}
          unless on (instance, part) fleetvet_shared_fault{verdict="defective"}
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.part }} is {{ $labels.verdict }} ({{ $labels.kind }}); see fleetvet status"

      - alert: FleetvetDefectiveGroupInService
        expr: >
          count without (node) (
            fleetvet_node_explained
            and on (instance, node) fleetvet_node_verdict{verdict="defective"} == 1
            unless on (instance, node) (fleetvet_node_held == 1 or fleetvet_node_maintenance or fleetvet_node_hold_blocked)
          )
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} defective nodes share a cause ({{ $labels.kind }} {{ $labels.part }}), and fleetvet does not hold them"

      - alert: FleetvetFleetFinding
        expr: >
          fleetvet_fleet_findings{kind=~"change|split|failing_test|rack|version|uplink|switch|network|cable|storage|below_reference|renamed"} > 0
          unless on (instance, kind) (fleetvet_shared_fault or ALERTS{alertname="FleetvetDefectiveGroupInService"})
        labels: {severity: warning}
        annotations:
          summary: "The fleet has a finding of the kind {{ $labels.kind }}; see fleetvet judge"

      - alert: FleetvetFleetNote
        expr: >
          fleetvet_fleet_findings{kind=~"small_cohort|noisy|no_direction|no_majority|unused_floor|unused_port|lapsed|rollout"} > 0
          unless on (instance, kind) fleetvet_shared_fault
        for: 3d
        labels: {severity: info}
        annotations:
          summary: "The fleet has had a note of the kind {{ $labels.kind }} for three days; see fleetvet judge"

      - alert: FleetvetCohortUnmeasured
        expr: >
          avg without (node) (
            fleetvet_node_verdict{verdict="inconclusive"}
            unless on (instance, node) (fleetvet_node_maintenance or fleetvet_node_explained)
          ) > 0.5
          unless on (instance) ALERTS{alertname=~"FleetvetEngineDown|FleetvetNightFailed|FleetvetNightOverdue"}
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.cohort }} is inconclusive"

      - alert: FleetvetDrift
        expr: >
          count without (node) (
            fleetvet_node_drift
            and on (instance, node) fleetvet_node_problem{kind="drift"}
            unless on (instance, node) fleetvet_node_maintenance
          )
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.setting }} differs from the cohort's on {{ $value }} of the nodes; correct it or waive it"

      - alert: FleetvetWaiverEnding
        expr: >
          count without (node) (
            fleetvet_node_waiver_end_timestamp_seconds - time() < 3 * 86400
            unless on (instance, node) fleetvet_node_maintenance
          )
        labels: {severity: info}
        annotations:
          summary: "The waiver of {{ $labels.benchmark }} ends within three days on {{ $value }} of the nodes; see fleetvet node list"

      - alert: FleetvetSpeedUnverified
        expr: >
          count without (node) (fleetvet_node_speed_unverified unless on (instance, node) fleetvet_node_maintenance)
          unless on (instance) ALERTS{alertname="FleetvetFleetNote", kind="small_cohort"}
        for: 3d
        labels: {severity: info}
        annotations:
          summary: "Speed is not verified on {{ $value }} of the healthy nodes; see fleetvet judge"

      # One node. It has at most one of these.
      - alert: FleetvetDefectiveNodeInService
        expr: >
          fleetvet_node_verdict{verdict="defective"} == 1
          unless on (instance, node) (
            fleetvet_node_held == 1 or fleetvet_node_maintenance or fleetvet_node_hold_blocked or fleetvet_node_explained
          )
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} is defective, and fleetvet does not hold it"

      - alert: FleetvetActionFailed
        expr: >
          fleetvet_node_action_failed
          unless on (instance, node) (fleetvet_node_maintenance or ALERTS{alertname="FleetvetDefectiveNodeInService"})
          unless on (instance) fleetvet_engine_down == 1
        labels: {severity: warning}
        annotations:
          summary: "The engine failed to hold or to release {{ $labels.node }}; see fleetvet status --audit"

      - alert: FleetvetRepairGaveUp
        expr: >
          max without (step, state) (
            fleetvet_node_repair_timestamp_seconds{step="ticket"}
            or fleetvet_node_repair_timestamp_seconds{state=~"failed|refused"}
            or fleetvet_node_repair_timestamp_seconds{state!="deferred"} < time() - 36 * 3600
          )
          unless on (instance, node) (fleetvet_node_maintenance or ALERTS{alertname="FleetvetActionFailed"})
        labels: {severity: warning}
        annotations:
          summary: "No repair has mended {{ $labels.node }}, so it needs a person; see fleetvet status"

      - alert: FleetvetPartMarked
        expr: >
          count without (device, part, fault) (fleetvet_node_marked_part)
          and on (instance, node) fleetvet_node_held == 1
          unless on (instance, node) (fleetvet_node_maintenance or ALERTS{alertname=~"FleetvetActionFailed|FleetvetRepairGaveUp"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has a marked part to replace; fleetvet evidence writes what its vendor needs"

      - alert: FleetvetNodeHeldLong
        expr: >
          max without (holder) (fleetvet_node_held_timestamp_seconds) <= time() - 7 * 86400
          unless on (instance, node) (
            fleetvet_node_maintenance or ALERTS{alertname=~"FleetvetActionFailed|FleetvetRepairGaveUp|FleetvetPartMarked"}
          )
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.node }} has been held for a week"

      - alert: FleetvetNodeHeld
        expr: >
          max without (holder) (fleetvet_node_held_timestamp_seconds{holder="fleetvet"})
          unless on (instance, node) (
            fleetvet_node_maintenance or fleetvet_node_explained
            or ALERTS{alertname=~"FleetvetActionFailed|FleetvetRepairGaveUp|FleetvetPartMarked|FleetvetNodeHeldLong"}
          )
        labels: {severity: info}
        annotations:
          summary: "fleetvet holds {{ $labels.node }}; see fleetvet status"

      - alert: FleetvetEarlyWarning
        expr: >
          max without (benchmark, action, cause) (fleetvet_node_problem{kind=~"telemetry|digest"})
          and on (instance, node) fleetvet_node_verdict{verdict="suspect"} == 1
          unless on (instance, node) (fleetvet_node_held == 1 or fleetvet_node_maintenance or fleetvet_node_action_failed)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.node }} is suspect:
            {{ if eq $labels.kind "digest" }}it gave other bits than its peers{{ else }}its telemetry warns{{ end }};
            see fleetvet judge

      - alert: FleetvetNodeUnresolved
        expr: >
          (
            fleetvet_node_verdict{verdict="suspect"} == 1
            or (
              fleetvet_node_verdict{verdict="inconclusive"} == 1
              unless on (instance, cohort) ALERTS{alertname="FleetvetCohortUnmeasured"}
              unless on (instance) ALERTS{alertname=~"FleetvetEngineDown|FleetvetNightFailed|FleetvetNightOverdue"}
            )
          )
          unless on (instance, node) (
            fleetvet_node_held == 1 or fleetvet_node_maintenance or fleetvet_node_explained or fleetvet_node_action_failed
            or fleetvet_node_problem{kind="drift"} or ALERTS{alertname="FleetvetEarlyWarning"}
          )
        for: 3d
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.node }} has been {{ $labels.verdict }} for three days"

      - alert: FleetvetRepeatOffender
        expr: >
          fleetvet_node_repeat_offender
          unless on (instance, node) (
            fleetvet_node_held == 1 or fleetvet_node_maintenance
            or ALERTS{alertname=~"FleetvetDefectiveNodeInService|FleetvetActionFailed|FleetvetEarlyWarning"}
            or ALERTS{alertname="FleetvetNodeUnresolved", alertstate="firing"}
          )
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.node }} is in more failed jobs than those jobs explain; see fleetvet risk offenders"
