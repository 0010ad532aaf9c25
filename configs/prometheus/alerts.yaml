# Alerts on the gauges of `fleetvet export --format prometheus`; docs/reference/monitoring.md explains each.
# Each instance that serves a file counts as one fleet.
groups:
  - name: fleetvet
    rules:
      - alert: FleetvetDefectiveNodeInService
        expr: >
          fleetvet_node_verdict{verdict="defective"} == 1
          unless ignoring (cohort, verdict) fleetvet_node_held == 1
          unless ignoring (cohort, verdict) fleetvet_node_maintenance
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} is defective, and fleetvet does not hold it"

      - alert: FleetvetHoldsBlocked
        expr: fleetvet_night_blocked_holds > 0
        labels: {severity: critical}
        annotations:
          summary: "The circuit breaker stopped {{ $value }} holds; look for a common cause"

      - alert: FleetvetSharedFault
        expr: fleetvet_shared_fault{verdict="defective"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.part }} is at fault as a whole ({{ $labels.kind }}); see fleetvet status"

      - alert: FleetvetNightOverdue
        expr: time() - fleetvet_night_finished_timestamp_seconds > 36 * 3600
        labels: {severity: warning}
        annotations:
          summary: No night has finished for 36 hours, so the verdicts are stale

      - alert: FleetvetGaugesMissing
        expr: absent(fleetvet_node_verdict)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: No verdicts reach Prometheus, so no other fleetvet alert can fire

      - alert: FleetvetCohortUnmeasured
        expr: avg without (node) (fleetvet_node_verdict{verdict="inconclusive"}) > 0.5
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.cohort }} is inconclusive"

      - alert: FleetvetFleetFinding
        expr: fleetvet_fleet_findings{kind=~"change|split|failing_test|rack|version|uplink|switch|cable|storage|renamed"} > 0
        labels: {severity: warning}
        annotations:
          summary: "The fleet has a finding of the kind {{ $labels.kind }}; see fleetvet judge"

      - alert: FleetvetNodeUnresolved
        expr: >
          fleetvet_node_verdict{verdict=~"suspect|inconclusive"} == 1
          unless ignoring (cohort, verdict) fleetvet_node_maintenance
        for: 3d
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.node }} has been {{ $labels.verdict }} for three days"

      - alert: FleetvetNodeHeldLong
        expr: fleetvet_node_held == 1
        for: 7d
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.node }} has been held for a week"

      - alert: FleetvetMessagesUndelivered
        expr: fleetvet_undelivered_messages > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of fleetvet's messages have not been delivered; see fleetvet status"
